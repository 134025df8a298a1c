package ledger

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Column is one column of a result that is shown as a table.
type Column struct {
	// Name is that of the field in JSON.
	Name string
	Cell func(*Row) string
	// isName is set if the cells are names that someone chose.
	isName bool
}

// Columns returns the columns that the query's rows have.
func (q *Query) Columns() []Column {
	name := func(name string, cell func(*Row) string) Column { return Column{Name: name, Cell: cell, isName: true} }
	number := func(name string, value func(*Row) int64) Column {
		return Column{Name: name, Cell: func(r *Row) string { return strconv.FormatInt(value(r), 10) }}
	}
	columns := []Column{
		name("account", func(r *Row) string { return r.Account }),
		name("scope", func(r *Row) string { return r.Scope }),
	}
	if q.ByKey {
		columns = append(columns, name("key", func(r *Row) string { return r.Key }))
	}
	columns = append(columns,
		Column{Name: "start", Cell: func(r *Row) string { return r.Start.Format(time.RFC3339) }},
		Column{Name: "end", Cell: func(r *Row) string { return r.End.Format(time.RFC3339) }},
		number("requests", func(r *Row) int64 { return r.Requests }),
		number("refused", func(r *Row) int64 { return r.Refused }),
		number("cost", func(r *Row) int64 { return r.Cost }),
	)
	if !q.HasBilling() {
		return columns
	}
	return append(columns,
		number("included", func(r *Row) int64 { return r.Included }),
		number("from_credit", func(r *Row) int64 { return r.FromCredit }),
		number("overage", func(r *Row) int64 { return r.Overage }),
		name("tier", func(r *Row) string { return r.Tier }),
		Column{Name: "closed", Cell: func(r *Row) string { return strconv.FormatBool(r.Closed) }},
	)
}

// formulaStart matches where a spreadsheet would begin a formula: at the start of a cell, or
// after a semicolon, which divides cells in much of the world. It also matches an apostrophe
// there, so that two names never come out the same.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[-+=@'＝＋－＠])`)

// asText puts an apostrophe before anything in a name that a spreadsheet would calculate.
func asText(name string) string { return formulaStart.ReplaceAllString(name, "$1'$2") }

// cutShortLine ends a file whose rows have failed. Its quote is never closed, so that a
// parser refuses the file even if a proxy has hidden the broken connection.
const cutShortLine = "\"ERROR: this file was cut short\n"

// byteOrderMark tells Excel that a file is in UTF-8. Without it, Excel reads the system's code page.
const byteOrderMark = "\uFEFF"

// WriteExcelCSV is [WriteCSV] for a file that a spreadsheet will open. Many other parsers
// would take its byte order mark for part of the first column's name.
func WriteExcelCSV(to io.Writer, columns []Column, rows Rows) error {
	marked := slices.Clone(columns)
	marked[0].Name = byteOrderMark + marked[0].Name
	return WriteCSV(to, marked, rows)
}

// WriteCSV writes rows under a header. If they fail before the first, it has written nothing.
func WriteCSV(to io.Writer, columns []Column, rows Rows) error {
	out := csv.NewWriter(to)
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.Name
	}
	_ = out.Write(cells) // out keeps its first error

	hasRows := false
	err := rows(func(row Row) error {
		hasRows = true
		for i, column := range columns {
			cells[i] = column.Cell(&row)
			if column.isName {
				cells[i] = asText(cells[i])
			}
		}
		return out.Write(cells)
	})
	if err != nil && !hasRows {
		return err
	}
	out.Flush()
	if err != nil {
		_, _ = io.WriteString(to, cutShortLine)
		return err
	}
	return out.Error()
}
