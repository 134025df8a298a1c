package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
)

var errSilent = errors.New("it did not answer in time")

// connection is a pool or a transaction of database/sql.
type connection interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Session runs statements, on the pool or in a transaction. Each fails if the
// database is silent for too long, so that a hung one holds nobody up.
type Session struct {
	conn connection
	// pool is the one that conn is of.
	pool    *sql.DB
	dialect dialect
	// clock and expected are as in [Options].
	clock, expected clock.Clock
	timeout         time.Duration
}

// withSilenceTimer returns a context that ends with errSilent after the session's
// timeout. The caller may stop or reset the timer meanwhile, and must call stop.
func (s *Session) withSilenceTimer(ctx context.Context) (_ context.Context, timer *time.Timer, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer = time.AfterFunc(s.timeout, func() {
		// The server may have gone without a word, and each idle connection would take as long to find that out.
		s.pool.SetMaxIdleConns(0)
		s.pool.SetMaxIdleConns(maxConnections)
		cancel(errSilent)
	})
	return ctx, timer, func() {
		timer.Stop()
		cancel(nil)
	}
}

// classify turns an error into errSilent or [ErrBusy] if it is one of those, and
// returns any other as it is.
func (s *Session) classify(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(ctx), errSilent):
		return errSilent
	case s.dialect.isBusy(err):
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return err
}

// Exec runs a statement.
func (s *Session) Exec(ctx context.Context, statement string, args ...any) error {
	ctx, _, stop := s.withSilenceTimer(ctx)
	defer stop()
	_, err := s.conn.ExecContext(ctx, statement, args...)
	return s.classify(ctx, err)
}

// Query passes every row of a query's result to the function each. The time spent
// there does not count as the database's silence.
func (s *Session) Query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	return s.query(ctx, query, args, []Query{{Each: each}})
}

// Query is one of the queries of [Session.QueryAll].
type Query struct {
	Text string
	Args []any
	// Each is called for every row, and then Done, unless that is nil.
	Each func(*sql.Rows) error
	Done func() error
}

// QueryAll runs some queries in their order, and in one round trip.
func (s *Session) QueryAll(ctx context.Context, queries ...Query) error {
	if s.dialect.isRemote() && len(queries) > 1 {
		return s.query(ctx, "", []any{pipelinedQueries(queries)}, queries)
	}
	for i, q := range queries {
		if err := s.query(ctx, q.Text, q.Args, queries[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}

// query sends a query, and passes each of its result sets to one of readers.
func (s *Session) query(ctx context.Context, query string, args []any, readers []Query) error {
	ctx, timer, stop := s.withSilenceTimer(ctx)
	defer stop()
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return s.classify(ctx, err)
	}
	defer func() { _ = rows.Close() }()
	for i, reader := range readers {
		if i > 0 && !rows.NextResultSet() {
			return s.classify(ctx, cmp.Or(rows.Err(), io.ErrUnexpectedEOF))
		}
		for rows.Next() {
			timer.Stop()
			if err := reader.Each(rows); err != nil {
				return err
			}
			timer.Reset(s.timeout)
		}
		if err := rows.Err(); err != nil {
			return s.classify(ctx, err)
		}
		if reader.Done != nil {
			timer.Stop()
			if err := reader.Done(); err != nil {
				return err
			}
			timer.Reset(s.timeout)
		}
	}
	return nil
}

// Scan reads the one value that a query selects into a pointer. With no row, it
// leaves that as it is and returns nil. For several columns, see [One].
func (s *Session) Scan(ctx context.Context, query string, args []any, into any) error {
	return s.Query(ctx, query, args, func(row *sql.Rows) error { return row.Scan(into) })
}

// NowMicros returns an SQL expression for the time, in microseconds since the Unix epoch. Stored times come
// from it, so that all replicas share one clock. It is the expected time if the database's is far from that.
func (s *Session) NowMicros() string {
	if s.expected == nil {
		return s.ClockMicros()
	}
	const choice = "(CASE WHEN abs(%[1]s - %[2]d) <= %[3]d THEN %[1]s ELSE %[2]d END)"
	return fmt.Sprintf(choice, s.ClockMicros(), s.expected.Now().UnixMicro(), clock.Tolerance.Microseconds())
}

// ClockMicros is like [Session.NowMicros] for the database's clock, whatever that shows.
func (s *Session) ClockMicros() string {
	if s.clock != nil {
		return fmt.Sprintf("CAST(%d AS BIGINT)", s.clock.Now().UnixMicro())
	}
	return s.dialect.nowMicros()
}

// Placeholders returns count parameters with commas between, for a statement that has no others.
func (s *Session) Placeholders(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = s.dialect.placeholder(i + 1)
	}
	return strings.Join(list, ", ")
}
