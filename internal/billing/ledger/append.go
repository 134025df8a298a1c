package ledger

import (
	"context"
	"database/sql"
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
	// unconfirmed is how many totals the unsent batches have.
	unconfirmed atomic.Int64

	// busy has an item during an append. It guards the fields below.
	busy chan struct{}
	// unsent has the batches that the database has not confirmed. They may have been committed,
	// so they are sent again just as they are. Only at a stop is there more than one.
	unsent []batch
	// silences are those of the other runs. Only appendAndWatch uses them.
	silences map[string]silence
}

// batch is one append. A [Spool] has it as JSON.
type batch struct {
	Run      string `json:"run"`
	Sequence int64  `json:"sequence"`
	// Through is the time before which the run has now appended everything.
	Through ratelimit.Time `json:"through"`
	Live    bool           `json:"live"`
	// Entries is nil if the batch only says that the run is alive.
	Entries []byte `json:"entries"`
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
	l.cutBatch(kind)
	return l.sendUnsent(ctx)
}

// cutBatch makes an unsent batch of all that has been recorded.
func (l *Ledger) cutBatch(kind appendKind) {
	a, through := &l.appender, l.now()
	taken, sequence := l.recorder.take()
	a.unsent = append(a.unsent, batch{Run: a.run, Sequence: sequence, Through: through, Live: kind == usualAppend, Entries: taken.encode()})
	a.unconfirmed.Add(int64(taken.len()))
}

// sendUnsent writes the batches that are not confirmed.
func (l *Ledger) sendUnsent(ctx context.Context) error {
	a := &l.appender
	for ; len(a.unsent) > 0; a.unsent = a.unsent[1:] {
		if err := l.writeBatch(ctx, &a.unsent[0]); err != nil {
			return err
		}
	}
	a.unsent = nil
	a.unconfirmed.Store(0)
	return nil
}

// takeSequence returns the query that writes the row of the batch's run, and sets isNew unless that has had
// its sequence number. isSure says whether this replica is sure of the ledger's origin.
func (b *batch) takeSequence(isSure bool, isNew *bool) database.Query {
	return database.Query{
		Text: `
			INSERT INTO tollgate_ledger_runs (id, sequence, through_micros, live, origin)
			VALUES ($1, $2, $3, $4, coalesce((SELECT origin FROM tollgate_ledger WHERE $5), 0))
			ON CONFLICT (id) DO UPDATE
			SET sequence = excluded.sequence, through_micros = excluded.through_micros, live = excluded.live, origin = excluded.origin
			WHERE tollgate_ledger_runs.sequence < excluded.sequence
			RETURNING TRUE`,
		Args: []any{b.Run, b.Sequence, int64(b.Through), b.Live, isSure},
		Each: func(row *sql.Rows) error { return row.Scan(isNew) },
	}
}

// store adds the batch to those that wait for a roll-up.
func (b *batch) store(ctx context.Context, tx *database.Tx) error {
	return tx.Queue(ctx, "INSERT INTO tollgate_ledger_batches (run, sequence, entries) VALUES ($1, $2, $3)", b.Run, b.Sequence, b.Entries)
}
