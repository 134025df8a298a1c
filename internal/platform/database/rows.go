package database

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"

	"github.com/jmoiron/sqlx/reflectx"
)

// mapper finds the field for a column by its db tag. A struct that is embedded, or whose tag is empty, lends its fields.
var mapper = reflectx.NewMapper("db")

// Each reads every row of a query's result into a struct, and passes that to the function each.
// It uses one struct for all rows, so each must copy what it keeps.
func Each[Row any](ctx context.Context, s *Session, query string, args []any, each func(*Row) error) error {
	return s.Query(ctx, query, args, AsStructs(each))
}

// AsStructs returns a function for the rows of one query that does as [Each] does.
func AsStructs[Row any](each func(*Row) error) func(*sql.Rows) error {
	var row Row
	var fields []any
	return func(rows *sql.Rows) (err error) {
		if fields == nil {
			if fields, err = fieldsForColumns(&row, rows); err != nil {
				return err
			}
		}
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		return each(&row)
	}
}

// fieldsForColumns points at the field of a struct for each column of a result. sqlx's StructScan
// does that anew for every row, which makes a replica's first load of its accounts slower.
func fieldsForColumns[Row any](row *Row, rows *sql.Rows) (fields []any, _ error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	byName := mapper.FieldMap(reflect.ValueOf(row))
	for _, column := range columns {
		field, found := byName[column]
		if !found {
			return nil, fmt.Errorf("%T has no field for the column %s", row, column)
		}
		fields = append(fields, field.Addr().Interface())
	}
	return fields, nil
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
