package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Table describes a table to [Tx.Upsert].
type Table struct {
	Name string
	// Key has the columns of the primary key, and Values the others.
	Key, Values []string
	// KeepOld leaves a row that exists as it is. Otherwise it is replaced.
	KeepOld bool
	// AddUpTo, if set, adds the values to those of a row that exists. No sum goes past it, either way.
	AddUpTo int64
	// OnlyRaises, if set, is a column. A row is then replaced only by one with a greater value there.
	OnlyRaises string
}

// Columns returns all the columns, the key's first, with commas between.
func (t Table) Columns() string { return strings.Join(slices.Concat(t.Key, t.Values), ", ") }

// newValue returns the expression for a column of a row that exists.
func (t Table) newValue(column string) string {
	if t.AddUpTo == 0 {
		return "excluded." + column
	}
	sum := t.Name + "." + column + " + excluded." + column
	return fmt.Sprintf("CASE WHEN %[1]s > %[2]d THEN %[2]d WHEN %[1]s < -%[2]d THEN -%[2]d ELSE %[1]s END", sum, t.AddUpTo)
}

// Upserter writes many rows to one table, several to a statement. The next rows
// are gathered while the database writes the last.
type Upserter struct {
	tx    *Tx
	table Table
	// pending has the values of the rows that are not sent yet.
	pending []any
	// sent has the outcome of the statement that is under way, or is nil.
	sent chan error
}

// Upsert returns a writer of rows. No two rows may have the same key.
func (tx *Tx) Upsert(table Table) *Upserter { return &Upserter{tx: tx, table: table} }

// width returns the number of columns.
func (u *Upserter) width() int { return len(u.table.Key) + len(u.table.Values) }

// Add takes a row, with its values in the order of [Table.Columns]. Each is a
// string, an int64, a bool or a []byte, and of the same type in every row.
func (u *Upserter) Add(ctx context.Context, values ...any) error {
	u.pending = append(u.pending, values...)
	if len(u.pending) < u.tx.dialect.rowsPerInsert()*u.width() {
		return nil
	}
	return u.sendPending(ctx)
}

// Flush writes the rows that are left, and waits for all. Call it after the last.
func (u *Upserter) Flush(ctx context.Context) error {
	if err := u.sendPending(ctx); err != nil {
		return err
	}
	return u.wait()
}

// sendPending waits for the statement before, and then starts the next.
func (u *Upserter) sendPending(ctx context.Context) error {
	if err := u.wait(); err != nil || len(u.pending) == 0 {
		return err
	}
	values, sent := u.pending, make(chan error, 1)
	u.pending, u.sent = make([]any, 0, len(values)), sent
	go func() {
		rows, args := u.tx.dialect.rowsToInsert(values, u.width())
		sent <- u.tx.Exec(ctx, u.statement(rows), args...)
	}()
	return nil
}

// wait returns the outcome of the statement that is under way, if there is one.
func (u *Upserter) wait() error {
	sent := u.sent
	if sent == nil {
		return nil
	}
	u.sent = nil
	return <-sent
}

// statement returns the INSERT for a clause that gives the rows.
func (u *Upserter) statement(rows string) string {
	onConflict := "NOTHING"
	if !u.table.KeepOld {
		assignments := make([]string, len(u.table.Values))
		for i, column := range u.table.Values {
			assignments[i] = column + " = " + u.table.newValue(column)
		}
		onConflict = "UPDATE SET " + strings.Join(assignments, ", ")
	}
	if column := u.table.OnlyRaises; column != "" {
		onConflict += " WHERE excluded." + column + " > " + u.table.Name + "." + column
	}
	return "INSERT INTO " + u.table.Name + " (" + u.table.Columns() + ") " + rows +
		" ON CONFLICT (" + strings.Join(u.table.Key, ", ") + ") DO " + onConflict
}
