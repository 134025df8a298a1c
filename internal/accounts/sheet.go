package accounts

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

var (
	columns = []string{"account", "tier", "tier_until", "next_tier", "billing_day", "suspended", "key", "sha256", "expires_at"}
	aliases = map[string]string{"account_id": "account", "api_key": "key", "apikey": "key", "expires": "expires_at", "expiry": "expires_at"}
)

// headerReach is how far into a file its header may be, below a title or notes.
const headerReach = 16 << 10

// sheet reads a CSV file by column names, as spreadsheets save one.
type sheet struct {
	reader *csv.Reader
	// skipped is the number of lines above the header.
	skipped int
	header  []string
	at      map[string]int
	ignored []string

	cells []string
	line  int
}

func columnName(cell string) string {
	name := strings.Join(strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return strings.ContainsRune(" \t\u00a0_-", r) }), "_")
	if alias, ok := aliases[name]; ok {
		return alias
	}
	return name
}

func newCSVReader(from io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(from)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// openSheet finds the header: the first line that names the account column and
// another of ours. That also tells which separator the file has.
func openSheet(from io.Reader) (*sheet, error) {
	text := bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), headerReach)
	start, err := text.Peek(headerReach)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	skipped, offset := 0, 0
	for line := range bytes.Lines(start) {
		for _, separator := range ",;\t|" {
			cells, _ := newCSVReader(bytes.NewReader(line), separator).Read()
			names := func(other bool) func(string) bool {
				return func(cell string) bool {
					return slices.Contains(columns, columnName(cell)) && (columnName(cell) != "account") == other
				}
			}
			if slices.ContainsFunc(cells, names(false)) && slices.ContainsFunc(cells, names(true)) {
				if bytes.Contains(bytes.TrimRight(line, "\r\n"), []byte("\r")) {
					return nil, refuse(Invalid, "body", "its lines end in a bare CR; save it as CSV UTF-8")
				}
				_, _ = text.Discard(offset) // these bytes are buffered
				s := &sheet{reader: newCSVReader(text, separator), skipped: skipped, at: map[string]int{}}
				return s, s.readHeader()
			}
		}
		skipped, offset = skipped+1, offset+len(line)
	}
	return nil, refuse(Invalid, "body", "it needs a header row such as account,tier,key; the columns are "+strings.Join(columns, ", "))
}

func (s *sheet) readHeader() (err error) {
	if s.header, err = s.reader.Read(); err != nil {
		return err
	}
	for i, cell := range s.header {
		name := columnName(cell)
		_, twice := s.at[name]
		switch meant := suggest.Closest(name, columns); {
		case twice:
			return refuse(Invalid, name, "the header has this column twice")
		case meant == name && name != "":
			s.at[name] = i
		case meant != "" && len(name) > 2:
			// Ignoring a misspelt expiry would make keys last for ever.
			return refuse(Invalid, "body", fmt.Sprintf("column %d of the header is unknown; did you mean %q?", i+1, meant))
		case name != "":
			s.ignored = append(s.ignored, strings.ToValidUTF8(strings.TrimSpace(cell), "?"))
		}
	}
	return nil
}

// next moves to the next row that has something in it. An [Error] is that row's
// alone; any other ends the file.
func (s *sheet) next() (err error) {
	for {
		s.cells, err = s.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			s.line = s.skipped + syntax.StartLine
			return refuse(Invalid, "", syntax.Err.Error())
		} else if err != nil {
			return err
		}
		s.line, _ = s.reader.FieldPos(0)
		s.line += s.skipped
		filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
		switch {
		case slices.ContainsFunc(s.cells[min(len(s.cells), len(s.header)):], filled):
			return refuse(Invalid, "", "it has more cells than the header; put quotes around a value that holds the separator")
		case slices.ContainsFunc(s.cells, filled) && !slices.Equal(s.cells, s.header):
			return nil
		}
	}
}

// cell returns a copy, so that keeping it does not keep the row's key.
func (s *sheet) cell(column string) string {
	if i, ok := s.at[column]; ok && i < len(s.cells) {
		return strings.Clone(strings.TrimSpace(s.cells[i]))
	}
	return ""
}
