package database

import (
	"context"
	"errors"
	"strings"
)

// ErrUnfinished means that the tables exist, but may not have all their rows yet.
var ErrUnfinished = errors.New("its tables are not whole, as while a dump is being loaded")

// CheckFinished returns [ErrUnfinished] while a dump is being loaded into some tables of PostgreSQL.
// That fills each table in a transaction of its own, and gives it its primary key afterwards.
func (s *Session) CheckFinished(ctx context.Context, tables ...string) error {
	if !s.dialect.isRemote() {
		return nil
	}
	var unfinished int
	err := s.Scan(ctx, `
		SELECT count(*) FROM pg_class
		WHERE relname = ANY (string_to_array($1, ' ')) AND pg_table_is_visible(oid)
			AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)`, []any{strings.Join(tables, " ")}, &unfinished)
	if err == nil && unfinished > 0 {
		return ErrUnfinished
	}
	return err
}
