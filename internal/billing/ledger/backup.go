package ledger

import (
	"context"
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

// backupTable is one of the ledger's tables as a backup has it.
type backupTable struct {
	name   string
	export func(ctx context.Context, s *database.Session, each func(*Part) error) error
	// isValid reports whether the ledger could have written a part's rows.
	isValid func(*Part) bool
	// restore adds the rows of a valid part.
	restore func(context.Context, *booking, *Part) error
}

// inBackups describes a table whose rows a restore passes to the function add.
func inBackups[Row any](table database.Table[Row], add func(context.Context, *booking, []Row) error) backupTable {
	return backupTable{
		name: table.Name,
		export: func(ctx context.Context, s *database.Session, each func(*Part) error) error {
			return exportTable(ctx, s, table, each)
		},
		isValid: func(part *Part) bool {
			_, isValid := decodeRows(part, table)
			return isValid
		},
		restore: func(ctx context.Context, b *booking, part *Part) error {
			rows, _ := decodeRows(part, table)
			return add(ctx, b, rows)
		},
	}
}

// billingTables are what invoices, credit and quotas need. historyTables are far larger.
var (
	billingTables = []backupTable{
		inBackups(periodsTable, addMissing(periodsTable)), inBackups(quotasTable, addMissingCounts), inBackups(creditTable, raiseCredit),
		inBackups(gapsTable, addGaps),
	}
	historyTables = []backupTable{inBackups(daysTable, addMissing(daysTable)), inBackups(hoursTable, addMissing(hoursTable))}
)

// table returns the table that the part is of, and whether there is one.
func (p *Part) table() (backupTable, bool) {
	for _, table := range slices.Concat(billingTables, historyTables, format2Tables) {
		if table.name == p.Table {
			return table, true
		}
	}
	return backupTable{}, false
}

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
			if err := table.export(ctx, s, each); err != nil {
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

func exportTable[Row any](ctx context.Context, s *database.Session, table database.Table[Row], each func(*Part) error) error {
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
	valuesOf := table.Values()
	err := database.Each(ctx, s, table.Select(), nil, func(row *Row) error {
		values, err := valuesOf(row)
		rows = append(rows, values)
		if err != nil || len(rows) < rowsPerPart {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// fitsColumn reports whether the ledger could have written a value in a column.
func fitsColumn(column string, value any) bool {
	switch value := value.(type) {
	case string:
		return !strings.ContainsRune(value, 0)
	case int64:
		least, most := boundsOf(column)
		return least <= value && value <= most
	}
	return true
}

// boundsOf returns the least and the most that a column of numbers can hold.
func boundsOf(column string) (least, most int64) {
	switch {
	case column == "billing_day":
		return 0, 31
	case column == "window_unit":
		return int64(ratelimit.Second), int64(ratelimit.Year)
	case column == "kind" || column == "window_count":
		return 1, math.MaxUint32
	case strings.Contains(column, "_added") || strings.Contains(column, "_returned"):
		return 0, ratelimit.MaxCount
	case strings.HasSuffix(column, "_micros"):
		return 0, 1 << 53
	}
	return -maxSum, maxSum
}

// decodeRows returns a part's rows, or false if the ledger would not have written them.
func decodeRows[Row any](part *Part, table database.Table[Row]) (rows []Row, isValid bool) {
	var texts [][]json.RawMessage
	if json.Unmarshal(part.Rows, &texts) != nil || len(texts) != part.Count {
		return nil, false
	}
	columns, pointersInto, valuesOf := table.Columns(), table.Pointers(), table.Values()
	rows = make([]Row, len(texts))
	for i, text := range texts {
		decodes := func(cell json.RawMessage, field any) bool { return json.Unmarshal(cell, field) == nil }
		if !slices.EqualFunc(text, pointersInto(&rows[i]), decodes) {
			return nil, false
		}
		values, err := valuesOf(&rows[i])
		if err != nil || !slices.EqualFunc(columns, values, fitsColumn) {
			return nil, false
		}
	}
	return rows, true
}

// CheckParts refuses the parts of a backup if one is damaged. A backup is text, so it may have been edited.
func CheckParts(parts []Part) error {
	for i := range parts {
		if table, isKnown := parts[i].table(); !isKnown || !table.isValid(&parts[i]) {
			return invalid("body", fmt.Sprintf("part %d of the backup's ledger is invalid, so nothing was restored", i+1))
		}
	}
	return nil
}

// Restore adds the checked parts of a backup. A row that the ledger has stays as it is, except
// that the credit spent becomes the higher of the two. So it is safe to repeat.
func (l *Ledger) Restore(ctx context.Context, parts []Part) error {
	if len(parts) == 0 {
		return nil
	}
	if err := l.catchUp(ctx); err != nil {
		return l.writeFailed(err)
	}
	err := l.withLock(ctx, func(b *booking) error {
		for i := range parts {
			table, _ := parts[i].table()
			if err := table.restore(ctx, b, &parts[i]); err != nil {
				return err
			}
		}
		if err := b.noteGapsOf(ctx, parts); err != nil {
			return err
		}
		return b.finish(ctx, b.head.Through, b.head.Took)
	})
	// Periods may have ended since the backup.
	for isDone := false; err == nil && !isDone; {
		err = l.withLock(ctx, func(b *booking) (err error) {
			if isDone, err = b.closePeriods(ctx, b.head.closedBy()); err != nil {
				return err
			}
			return b.finish(ctx, b.head.Through, b.head.Took)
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

// addMissing returns a function that adds those of some rows which a table lacks.
func addMissing[Row any](table database.Table[Row]) func(context.Context, *booking, []Row) error {
	table.KeepOld = true
	return func(ctx context.Context, b *booking, rows []Row) error {
		return database.Upsert(ctx, b.tx, table, rows)
	}
}

// addMissingCounts gives the rows the ledger's next version, so that every replica reads them.
func addMissingCounts(ctx context.Context, b *booking, rows []quotaRow) error {
	for i := range rows {
		rows[i].Version = b.version()
	}
	return addMissing(quotasTable)(ctx, b, rows)
}

// raiseCredit adds rows of credit. Where there is one already, each of its numbers becomes the higher of the two.
func raiseCredit(ctx context.Context, b *booking, rows []creditRow) error {
	assignments := []string{"version = excluded.version"}
	for _, column := range (database.Table[creditColumns]{}).Columns() {
		const higher = "%[1]s = CASE WHEN excluded.%[1]s > %[2]s.%[1]s THEN excluded.%[1]s ELSE %[2]s.%[1]s END"
		assignments = append(assignments, fmt.Sprintf(higher, column, creditTable.Name))
	}
	columns, valuesOf := creditTable.Columns(), creditTable.Values()
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (domain, account, scope) DO UPDATE SET %s",
		creditTable.Name, strings.Join(columns, ", "), b.tx.Placeholders(len(columns)), strings.Join(assignments, ", "))
	for _, row := range rows {
		row.Version = b.version()
		values, err := valuesOf(&row)
		if err != nil {
			return err
		}
		if err := b.tx.Exec(ctx, statement, values...); err != nil {
			return err
		}
	}
	return nil
}

func addGaps(ctx context.Context, b *booking, rows []gapRow) error {
	return database.Upsert(ctx, b.tx, gapsTable, rows)
}

// noteGapsOf notes the rows that a backup lacks and has no gap for: its history, or the counts that format 2 had pruned.
func (b *booking) noteGapsOf(ctx context.Context, parts []Part) error {
	has := func(table string) bool {
		return slices.ContainsFunc(parts, func(p Part) bool { return p.Table == table })
	}
	var names []gapName
	if has(periodsTable.Name) && !has(daysTable.Name) {
		names = append(names, daysGap)
	}
	if has(periodsTable.Name) && !has(quotasTable.Name) {
		names = append(names, countsGap)
	}
	return noteGaps(ctx, b.tx, b.head.Now, names...)
}
