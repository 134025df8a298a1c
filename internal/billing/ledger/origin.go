package ledger

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// An origin is a stretch of the ledger's history that has not forked, so that of any two copies of it one
// includes the other. Any copy of the database is a fork, and nothing in a copy says that it is one. So a
// replica adds usage to the database's origin only if it is sure of it, and else begins a new one:
//
//   - It is sure once it has seen a replica that was sure append, or has seen an origin begin.
//   - It is sure no more when the database lacks one of its own appends.
//
// A new origin is never wrong. It only adds a share (shares.go) to the rows that it goes on to write.

// originID is the second in which an origin began, and then random bits. So later origins have higher ids.
type originID int64

const (
	// noOrigin has the usage that is older than origins: that of format 2, and shares that were folded.
	noOrigin originID = 0

	originRandomBits = 29
)

func newOriginID(now ratelimit.Time) originID {
	return firstOriginAt(now) + 1 + rand.N(originID(1<<originRandomBits-1))
}

// firstOriginAt returns an id below those of all origins that begin at a time, or later.
func firstOriginAt(t ratelimit.Time) originID { return originID(t/second) << originRandomBits }

// began returns a time that is not after the origin's start.
func (o originID) began() ratelimit.Time { return ratelimit.Time(o>>originRandomBits) * second }

// lineage is what a replica knows of the database's origin.
type lineage struct {
	// mu is held during each append.
	mu     sync.Mutex
	isSure bool
	// confirmed is the sequence number of the replica's latest append that the database has confirmed.
	confirmed int64
	// last is the latest sighting, or nil.
	last *sighting
}

// sighting is what an append has seen of the ledger.
type sighting struct {
	origin originID
	// own is the sequence number of this replica's run, and ofSure the sum of those of the runs that are sure of the origin.
	own, ofSure int64
}

var errUnsureOfOrigin = errors.New("the database has just gone back to an earlier state")

// see takes in a sighting.
func (n *lineage) see(now sighting) {
	switch {
	case now.own < n.confirmed:
		n.isSure, n.confirmed = false, now.own
	case n.last != nil && (now.origin != n.last.origin || now.ofSure > n.last.ofSure):
		n.isSure = true
	}
	n.last = &now
}

// sight returns the query that takes in a sighting. The caller holds the lineage's lock.
func (l *Ledger) sight() database.Query {
	return database.Query{
		Text: `
			SELECT origin, coalesce((SELECT sequence FROM tollgate_ledger_runs WHERE id = $1), 0),
				(SELECT CAST(coalesce(sum(sequence), 0) AS BIGINT) FROM tollgate_ledger_runs AS run WHERE run.origin = ledger.origin AND run.origin <> 0)
			FROM tollgate_ledger AS ledger`,
		Args: []any{l.appender.run},
		Each: func(row *sql.Rows) error {
			var now sighting
			if err := row.Scan(&now.origin, &now.own, &now.ofSure); err != nil {
				return err
			}
			l.lineage.see(now)
			return nil
		},
	}
}

// writeBatch appends a batch. If that has usage and this replica is not sure of the origin, it first begins a new one.
func (l *Ledger) writeBatch(ctx context.Context, b *batch) error {
	n := &l.lineage
	n.mu.Lock()
	defer n.mu.Unlock()
	write := func(tx *database.Tx) error {
		wasSure, isNew := n.isSure, false
		if err := tx.QueryAll(ctx, l.sight(), b.takeSequence(wasSure, &isNew)); err != nil {
			return err
		}
		switch hasUsage := b.Entries != nil; {
		case !n.isSure && (wasSure || hasUsage):
			return errUnsureOfOrigin
		case isNew && hasUsage:
			return b.store(ctx, tx)
		}
		return nil
	}
	err := l.db.Write(ctx, write)
	if errors.Is(err, errUnsureOfOrigin) {
		if b.Entries != nil {
			if err := l.beginOrigin(ctx); err != nil {
				return err
			}
		}
		err = l.db.Write(ctx, write)
	}
	if err == nil && b.Run == l.appender.run {
		n.confirmed = b.Sequence
	}
	return err
}

// makeSureOfOrigin begins a new origin, unless this replica is sure of the ledger's.
func (l *Ledger) makeSureOfOrigin(ctx context.Context) error {
	l.lineage.mu.Lock()
	defer l.lineage.mu.Unlock()
	if err := l.db.QueryAll(ctx, l.sight()); err != nil || l.lineage.isSure {
		return err
	}
	return l.beginOrigin(ctx)
}

// beginOrigin gives the ledger a new origin, which the next sighting then sees begin. The batches
// that wait are booked first: the database that this one was copied from has them under the old one.
func (l *Ledger) beginOrigin(ctx context.Context) error {
	for isDone := false; !isDone; {
		err := l.withLock(ctx, func(b *booking) (err error) {
			if isDone = b.head.Batches == 0; !isDone {
				isDone, err = b.rollUp(ctx)
			}
			if err != nil || !isDone {
				return err
			}
			return b.tx.Exec(ctx, "UPDATE tollgate_ledger SET origin = $1, booked = 0", int64(newOriginID(b.head.Now)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
