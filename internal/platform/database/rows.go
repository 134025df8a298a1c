package database

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"
)

// mapper finds the field for a column by its db tag. A struct that is embedded, or whose tag is empty, lends its fields.
var mapper = reflectx.NewMapper("db")

// Each reads every row of a query's result into a struct, and passes that to the function each.
// It uses one struct for all rows, so each must copy what it keeps.
func Each[Row any](ctx context.Context, s *Session, query string, args []any, each func(*Row) error) error {
	var row Row
	scanner := sqlx.Rows{Mapper: mapper}
	return s.Query(ctx, query, args, func(rows *sql.Rows) error {
		scanner.Rows = rows
		if err := scanner.StructScan(&row); err != nil {
			return err
		}
		return each(&row)
	})
}

// All returns every row of a query's result as a struct.
func All[Row any](ctx context.Context, s *Session, query string, args ...any) (all []Row, err error) {
	err = Each(ctx, s, query, args, func(row *Row) error {
		all = append(all, *row)
		return nil
	})
	return all, err
}

// One returns the one row of a query's result as a struct, or the zero struct if there is no row.
func One[Row any](ctx context.Context, s *Session, query string, args ...any) (one Row, err error) {
	err = Each(ctx, s, query, args, func(row *Row) error {
		one = *row
		return nil
	})
	return one, err
}

// Column returns the values of a query that selects one column.
func Column[Value any](ctx context.Context, s *Session, query string, args ...any) (values []Value, err error) {
	err = s.Query(ctx, query, args, func(row *sql.Rows) error {
		var value Value
		err := row.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}
