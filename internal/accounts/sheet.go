package accounts

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// headerReach is how far into a file its header may be, below a title or notes.
const headerReach = 16 << 10

// sheet reads a CSV file by column names, as spreadsheets save one.
type sheet struct {
	*header
	reader *csv.Reader
	// skipped is the number of lines above the header.
	skipped int

	// cells and line are those of the current row.
	cells []string
	line  int
}

// lineFeeds turns a CR or a CRLF into an LF. encoding/csv ends no line at a bare CR.
type lineFeeds struct {
	from    io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(buffer []byte) (int, error) {
	count, err := l.from.Read(buffer)
	kept := buffer[:0]
	for _, c := range buffer[:count] {
		switch {
		case c == '\r':
			kept = append(kept, '\n')
		case c != '\n' || !l.afterCR:
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

func newCSVReader(from io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(from)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// openSheet finds the header: the first line that names the account column and
// another of ours. That also tells which separator the file has.
func openSheet(from io.Reader, mapped columnMap) (*sheet, error) {
	text := bufio.NewReaderSize(&lineFeeds{from: plaintext.NewReader(from)}, headerReach)
	start, err := text.Peek(headerReach)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	skipped, offset := 0, 0
	for line := range bytes.Lines(start) {
		for _, separator := range ",;\t|" {
			cells, _ := newCSVReader(bytes.NewReader(line), separator).Read()
			if !mapped.isHeader(cells) {
				continue
			}
			_, _ = text.Discard(offset) // these bytes are buffered
			s := &sheet{reader: newCSVReader(text, separator), skipped: skipped}
			names, err := s.reader.Read()
			if err != nil {
				return nil, err
			}
			s.header, err = mapped.readHeader(names)
			return s, err
		}
		skipped, offset = skipped+1, offset+len(line)
	}
	return nil, refuse(Invalid, "body", "it needs a header row such as account,tier,key; "+
		"map other headers with --column THEIRS=OURS, where ours are "+strings.Join(columns, ", "))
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
		if len(s.cells) > len(s.names) {
			s.cells = joinSingleQuoted(s.cells, s.reader.Comma)
		}
		filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
		switch {
		case slices.ContainsFunc(s.cells[min(len(s.cells), len(s.names)):], filled):
			return refuse(Invalid, "", "it has more cells than the header; put quotes around a value that holds the separator")
		case slices.ContainsFunc(s.cells, filled) && !slices.Equal(s.cells, s.names):
			return nil
		}
	}
}

// joinSingleQuoted makes one cell of a list in single quotes, such as 'a,b'.
// The key files of AWS API Gateway may list usage plans so.
func joinSingleQuoted(cells []string, separator rune) []string {
	first := slices.IndexFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, "'") })
	last := slices.IndexFunc(cells, func(cell string) bool { return strings.HasSuffix(cell, "'") })
	if first < 0 || last <= first {
		return cells
	}
	list := strings.Join(cells[first:last+1], string(separator))
	return slices.Replace(cells, first, last+1, strings.Trim(list, "'"))
}

func (s *sheet) cellAt(place int) string {
	if place >= len(s.cells) {
		return ""
	}
	return strings.TrimSpace(s.cells[place])
}

// written returns a cell as the file has it. It is a copy, so that keeping it
// does not keep the row's key.
func (s *sheet) written(column string) string {
	if !s.has(column) {
		return ""
	}
	return strings.Clone(s.cellAt(s.at[column]))
}

// cell is like written, but returns "" for a marker such as NULL.
func (s *sheet) cell(column string) string {
	cell := s.written(column)
	if isEmptyMarker(cell) {
		return ""
	}
	return cell
}
