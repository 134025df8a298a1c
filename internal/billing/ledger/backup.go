package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// rowsPerPart bounds a line of a backup.
const rowsPerPart = 1000

// Part is some rows of one of the ledger's tables. Its JSON is part of the format of a backup.
type Part struct {
	Table string `json:"table"`
	// Rows is a list of Count lists, each with the table's columns in order. It stays
	// text until it is needed, since a ledger can be large.
	Count int             `json:"count"`
	Rows  json.RawMessage `json:"rows"`
}

// billingTables are what invoices, credit and quotas need. historyTables are far larger.
var (
	billingTables = []database.Table{periodsTable, quotasTable, creditTable}
	historyTables = []database.Table{daysTable, hoursTable}
)

// Export passes on the ledger as it is at one moment, in parts. With history, it has the days and the hours too.
func (l *Ledger) Export(ctx context.Context, history bool, each func(*Part) error) error {
	if err := l.catchUp(ctx); err != nil {
		l.options.Log.Warn("a backup lacks the last seconds of usage", "cause", err)
	}
	tables := billingTables
	if history {
		tables = slices.Concat(billingTables, historyTables)
	}
	err := l.db.Read(ctx, func(s *database.Session) error {
		for _, table := range tables {
			if err := exportTable(ctx, s, table, each); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return l.readFailed(err)
	}
	return nil
}

func exportTable(ctx context.Context, s *database.Session, table database.Table, each func(*Part) error) error {
	var rows [][]any
	flush := func() error {
		if len(rows) == 0 {
			return nil
		}
		text, _ := json.Marshal(rows) // strings, numbers and booleans always marshal
		part := &Part{Table: table.Name, Count: len(rows), Rows: text}
		rows = nil
		return each(part)
	}
	err := s.Query(ctx, "SELECT "+table.Columns()+" FROM "+table.Name, nil, func(row *sql.Rows) error {
		cells := newCells(table)
		rows = append(rows, cells)
		if err := row.Scan(cells...); err != nil || len(rows) < rowsPerPart {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// newCells returns a pointer for each of a table's columns, of that column's type.
func newCells(table database.Table) (cells []any) {
	for _, column := range slices.Concat(table.Key, table.Values) {
		switch column {
		case "domain", "account", "scope", "key_id", "tier", "usage_key", "notified":
			cells = append(cells, new(string))
		case "closed", "paid":
			cells = append(cells, new(bool))
		default:
			cells = append(cells, new(int64))
		}
	}
	return cells
}

// fitsColumn reports whether the ledger could have written a number in a column.
func fitsColumn(column string, number int64) bool {
	within := func(least, most int64) bool { return least <= number && number <= most }
	switch column {
	case "billing_day":
		return within(0, 31)
	case "window_unit":
		return within(int64(ratelimit.Second), int64(ratelimit.Year))
	case "kind", "window_count":
		return within(1, math.MaxUint32)
	}
	if strings.Contains(column, "_added") || strings.Contains(column, "_returned") {
		return within(0, ratelimit.MaxCount)
	}
	if strings.HasSuffix(column, "_micros") {
		return within(0, 1<<53)
	}
	return within(-maxSum, maxSum)
}

// decode returns a part's table and rows, or false if the ledger would not have written them.
func (p *Part) decode() (table database.Table, rows [][]any, isValid bool) {
	tables := slices.Concat(billingTables, historyTables, []database.Table{format2Counts, format2Credit})
	at := slices.IndexFunc(tables, func(t database.Table) bool { return t.Name == p.Table })
	var texts [][]json.RawMessage
	if at < 0 || json.Unmarshal(p.Rows, &texts) != nil || len(texts) != p.Count {
		return table, nil, false
	}
	table = tables[at]
	columns := slices.Concat(table.Key, table.Values)
	for _, text := range texts {
		row := newCells(table)
		if len(text) != len(row) {
			return table, nil, false
		}
		for i, cell := range row {
			isValid = json.Unmarshal(text[i], cell) == nil
			switch cell := cell.(type) {
			case *string:
				row[i], isValid = *cell, isValid && !strings.ContainsRune(*cell, 0)
			case *int64:
				row[i], isValid = *cell, isValid && fitsColumn(columns[i], *cell)
			case *bool:
				row[i] = *cell
			}
			if !isValid {
				return table, nil, false
			}
		}
		rows = append(rows, row)
	}
	return table, rows, true
}

// CheckParts refuses the parts of a backup if one is damaged. A backup is text, so it may have been edited.
func CheckParts(parts []Part) error {
	for i := range parts {
		if _, _, isValid := parts[i].decode(); !isValid {
			return invalid("body", fmt.Sprintf("part %d of the backup's ledger is invalid, so nothing was restored", i+1))
		}
	}
	return nil
}

// Import adds the checked parts of a backup. A row that the ledger has stays as it is, except
// that the credit spent becomes the higher of the two. So it is safe to repeat.
func (l *Ledger) Import(ctx context.Context, parts []Part) error {
	if len(parts) == 0 {
		return nil
	}
	if err := l.catchUp(ctx); err != nil {
		return l.writeFailed(err)
	}
	err := l.withLock(ctx, func(b *booking) error {
		for i := range parts {
			if err := b.importPart(ctx, &parts[i]); err != nil {
				return err
			}
		}
		return b.finish(ctx, b.head.through, b.head.took)
	})
	// Periods may have ended since the backup.
	for isDone := false; err == nil && !isDone; {
		err = l.withLock(ctx, func(b *booking) (err error) {
			if isDone, err = b.closePeriods(ctx, b.head.closedBy()); err != nil {
				return err
			}
			return b.finish(ctx, b.head.through, b.head.took)
		})
	}
	if err == nil {
		err = l.loadFloors(ctx)
	}
	if err != nil {
		return l.writeFailed(err)
	}
	return nil
}

func (b *booking) importPart(ctx context.Context, part *Part) error {
	table, rows, _ := part.decode()
	table, rows = inFormat3(table, rows)
	if table.Name == creditTable.Name {
		return b.importCredit(ctx, rows)
	}
	table.KeepOld = true
	upserter := b.tx.Upsert(table)
	for _, row := range rows {
		if table.Name == quotasTable.Name {
			row[len(row)-1] = b.version() // so that every replica reads it
		}
		if err := upserter.Add(ctx, row...); err != nil {
			return err
		}
	}
	return upserter.Flush(ctx)
}

func (b *booking) importCredit(ctx context.Context, rows [][]any) error {
	assignments := []string{"version = excluded.version"}
	for _, column := range counterColumns("credit") {
		const higher = "%[1]s = CASE WHEN excluded.%[1]s > %[2]s.%[1]s THEN excluded.%[1]s ELSE %[2]s.%[1]s END"
		assignments = append(assignments, fmt.Sprintf(higher, column, creditTable.Name))
	}
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (domain, account, scope) DO UPDATE SET %s",
		creditTable.Name, creditTable.Columns(), b.tx.Placeholders(len(creditTable.Key)+len(creditTable.Values)), strings.Join(assignments, ", "))
	for _, row := range rows {
		row[len(row)-1] = b.version()
		if err := b.tx.Exec(ctx, statement, row...); err != nil {
			return err
		}
	}
	return nil
}
