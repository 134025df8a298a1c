package transfer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// maxHeaderOffset is how many bytes into a file its header may be, below a title or notes.
const maxHeaderOffset = 16 << 10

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

// newlineReader turns a CR or a CRLF into an LF. encoding/csv ends no line at a bare CR.
type newlineReader struct {
	from    io.Reader
	afterCR bool
}

func (l *newlineReader) Read(buffer []byte) (int, error) {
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
	reader.Comma = separator
	reader.FieldsPerRecord = -1 // rows may differ in length
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// openSheet finds the header: the first line that names the account column and
// another of ours. That also tells which separator the file has.
func openSheet(from io.Reader, mapped columnMap) (*sheet, error) {
	text := bufio.NewReaderSize(&newlineReader{from: plaintext.NewReader(from)}, maxHeaderOffset)
	start, err := text.Peek(maxHeaderOffset)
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
	return nil, invalid("body", "it needs a header row such as account,tier,key; "+
		"map other headers with --column THEIRS=OURS, where ours are "+strings.Join(columns, ", "))
}

// next moves to the next row that is not empty. An [apierror.Error] is a fault of
// that row, and reading can go on. Any other error ends the file.
func (s *sheet) next() (err error) {
	for {
		s.cells, err = s.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			s.line = s.skipped + syntax.StartLine
			return invalid("", syntax.Err.Error())
		}
		if err != nil {
			return err
		}
		s.line, _ = s.reader.FieldPos(0)
		s.line += s.skipped
		if len(s.cells) > len(s.names) {
			s.cells = joinSingleQuoted(s.cells, s.reader.Comma)
		}
		filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
		extraCells := s.cells[min(len(s.cells), len(s.names)):]
		repeatsHeader := slices.Equal(s.cells, s.names)
		switch {
		case slices.ContainsFunc(extraCells, filled):
			return invalid("", "it has more cells than the header; put quotes around a value that holds the separator")
		case slices.ContainsFunc(s.cells, filled) && !repeatsHeader:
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

func (s *sheet) cellAt(index int) string {
	if index >= len(s.cells) {
		return ""
	}
	return strings.TrimSpace(s.cells[index])
}

// rawCell returns a cell as the file has it. It is a copy, because the cells
// of a row share one string, and keeping one would keep the row's key in memory.
func (s *sheet) rawCell(column string) string {
	if !s.has(column) {
		return ""
	}
	return strings.Clone(s.cellAt(s.indexOf[column]))
}

// cell is like rawCell, but returns "" for a marker such as NULL.
func (s *sheet) cell(column string) string {
	cell := s.rawCell(column)
	if accounts.IsEmptyMarker(cell) {
		return ""
	}
	return cell
}
