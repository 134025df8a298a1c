package ledger

import (
	"context"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// appendKind says whether the run goes on after an append.
type appendKind bool

const (
	usualAppend appendKind = false
	lastAppend  appendKind = true
)

// appender writes this replica's batches.
type appender struct {
	// run is the id of this replica, from its start to its stop.
	run string
	// unconfirmed is how many totals the batch has that is not confirmed yet.
	unconfirmed atomic.Int64

	// busy has an item during an append. It guards the fields below.
	busy chan struct{}
	// unsent is the batch that the database has not confirmed, or nil. It may have been
	// committed, so it is sent again just as it is.
	unsent *batch
	// silences are those of the other runs. Only appendAndWatch uses them.
	silences map[string]silence
}

// batch is one append.
type batch struct {
	sequence int64
	// through is the time before which the run has now appended everything.
	through ratelimit.Time
	live    bool
	// entries is nil if the batch only says that the run is alive.
	entries []byte
}

// Flush appends all that this replica has recorded.
func (l *Ledger) Flush(ctx context.Context) error { return l.append(ctx, usualAppend) }

func (l *Ledger) append(ctx context.Context, kind appendKind) error {
	a := &l.appender
	release, err := acquire(ctx, a.busy)
	if err != nil {
		return err
	}
	defer release()
	if err := l.sendUnsent(ctx); err != nil {
		return err
	}

	through := l.now()
	taken, sequence := l.recorder.take()
	a.unsent = &batch{sequence: sequence, through: through, live: kind == usualAppend, entries: taken.encode()}
	a.unconfirmed.Store(int64(len(taken)))
	return l.sendUnsent(ctx)
}

// sendUnsent writes the batch that is not confirmed, if there is one. The run's row
// takes each sequence number only once, and the batch is stored only then.
func (l *Ledger) sendUnsent(ctx context.Context) error {
	a, b := &l.appender, l.appender.unsent
	if b == nil {
		return nil
	}
	err := l.db.Write(ctx, func(tx *database.Tx) error {
		var taken int64
		err := tx.Scan(ctx, `
			INSERT INTO tollgate_ledger_runs (id, sequence, through_micros, live) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE
			SET sequence = excluded.sequence, through_micros = excluded.through_micros, live = excluded.live
			WHERE tollgate_ledger_runs.sequence < excluded.sequence
			RETURNING sequence`, []any{a.run, b.sequence, int64(b.through), b.live}, &taken)
		isRepeat := taken == 0
		if err != nil || isRepeat || b.entries == nil {
			return err
		}
		return tx.Exec(ctx, "INSERT INTO tollgate_ledger_batches (run, sequence, entries) VALUES ($1, $2, $3)", a.run, b.sequence, b.entries)
	})
	if err == nil {
		a.unsent = nil
		a.unconfirmed.Store(0)
	}
	return err
}
