package database

import (
	"context"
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
}

// Columns returns all the columns, the key's first, with commas between.
func (t Table) Columns() string { return strings.Join(slices.Concat(t.Key, t.Values), ", ") }

// Upserter writes many rows to one table, several to a statement.
type Upserter struct {
	tx    *Tx
	table Table
	// pending has the values of the rows that are not sent yet.
	pending []any
	// fullStatement is the statement for the most rows, once it has been needed.
	fullStatement string
}

// Upsert returns a writer of rows. No two rows may have the same key.
func (tx *Tx) Upsert(table Table) *Upserter { return &Upserter{tx: tx, table: table} }

// width returns the number of columns.
func (u *Upserter) width() int { return len(u.table.Key) + len(u.table.Values) }

// Add takes a row, with its values in the order of [Table.Columns].
func (u *Upserter) Add(ctx context.Context, values ...any) error {
	u.pending = append(u.pending, values...)
	most := u.tx.dialect.rowsPerInsert()
	if len(u.pending) < most*u.width() {
		return nil
	}
	if u.fullStatement == "" {
		u.fullStatement = u.statement(most)
	}
	return u.send(ctx, u.fullStatement)
}

// Flush sends the rows that are left. Call it after the last.
func (u *Upserter) Flush(ctx context.Context) error {
	if len(u.pending) == 0 {
		return nil
	}
	return u.send(ctx, u.statement(len(u.pending)/u.width()))
}

func (u *Upserter) send(ctx context.Context, statement string) error {
	err := u.tx.Exec(ctx, statement, u.pending...)
	u.pending = u.pending[:0]
	return err
}

// statement returns the INSERT for a number of rows.
func (u *Upserter) statement(rows int) string {
	tuples := make([]string, rows)
	for row := range tuples {
		tuples[row] = "(" + u.tx.Placeholders(row*u.width()+1, u.width()) + ")"
	}
	onConflict := "NOTHING"
	if !u.table.KeepOld {
		assignments := make([]string, len(u.table.Values))
		for i, column := range u.table.Values {
			assignments[i] = column + " = excluded." + column
		}
		onConflict = "UPDATE SET " + strings.Join(assignments, ", ")
	}
	return "INSERT INTO " + u.table.Name + " (" + u.table.Columns() + ") VALUES " + strings.Join(tuples, ", ") +
		" ON CONFLICT (" + strings.Join(u.table.Key, ", ") + ") DO " + onConflict
}

// Placeholders returns count parameters with commas between, the first of them
// number first. All of a statement's parameters must come from it, in order.
func (s *Session) Placeholders(first, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = s.dialect.placeholder(first + i)
	}
	return strings.Join(list, ", ")
}
