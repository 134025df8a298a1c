package ledger

import (
	"context"
	"database/sql"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// deadAfterTicks is how long a run may be silent and still hold the closing of periods back.
	deadAfterTicks = 30
	// catchUpTime bounds the wait for the other replicas' next append.
	catchUpTime = 2 * tick
	// closingDelay is how long after its end a period stays open, for the calls that were on their way.
	closingDelay = ratelimit.Time(5 * time.Second / time.Microsecond)
)

// head is what one small query tells of the ledger.
type head struct {
	// schema is the version of the database's schema, and now its time.
	schema int
	now    ratelimit.Time
	// version counts the transactions that have held the ledger's lock.
	version int64
	// through is the time before which all usage is booked, and written that before which it is appended.
	through, written ratelimit.Time
	// took is how long the latest roll-up took, in microseconds.
	took int64
	// batches is how many wait for a roll-up.
	batches int64
}

// hasWork reports whether a roll-up would book anything, or reach the end of a day.
func (h *head) hasWork() bool { return h.batches > 0 || h.reachesMidnight() }

// booked returns the time before which all usage is booked. It is later than through while there is nothing to book.
func (h *head) booked() ratelimit.Time {
	if h.hasWork() {
		return h.through
	}
	return h.written
}

// closedBy returns the time by which a period must have ended to be closed.
func (h *head) closedBy() ratelimit.Time { return h.through - closingDelay }

// reachesMidnight reports whether a roll-up would close the periods of another day.
func (h *head) reachesMidnight() bool { return (h.written-closingDelay)/day > h.closedBy()/day }

// readHead asks the database for the ledger's head, and compares the clocks on the way.
func (l *Ledger) readHead(ctx context.Context, s *database.Session) (h head, err error) {
	asked := ratelimit.TimeOf(l.options.Clock.Now())
	var liveRuns int64
	err = s.Scan(ctx, `
		SELECT `+database.SelectSchema+`, `+s.NowMicros()+`, version, through_micros, took_micros,
			coalesce((SELECT min(through_micros) FROM tollgate_ledger_runs WHERE live), 0),
			(SELECT count(*) FROM tollgate_ledger_batches), (SELECT count(*) FROM tollgate_ledger_runs WHERE live)
		FROM tollgate_ledger`, nil, &h.schema, &h.now, &h.version, &h.through, &h.took, &h.written, &h.batches, &liveRuns)
	if err != nil {
		return h, err
	}
	l.liveRuns.Store(liveRuns)
	h.written = max(h.through, min(h.written, h.now))

	// The database read its clock between the question and the answer. The skew
	// changes only if that rules it out, so a slow answer does not move it.
	answered := ratelimit.TimeOf(l.options.Clock.Now())
	skew := ratelimit.Time(l.skew.Load())
	l.skew.Store(int64(min(max(skew, h.now-answered), h.now-asked)))
	return h, nil
}

// silence is for how many of this replica's ticks another run has stayed at one sequence number.
type silence struct {
	sequence int64
	ticks    int
}

// appendAndWatch appends this replica's totals, and marks the runs that have long been silent as dead.
// Only ticks at which this replica could write count, so an outage of the database kills no run.
// A run that appends again is live again.
func (l *Ledger) appendAndWatch(ctx context.Context) error {
	a := &l.appender
	if err := l.Flush(ctx); err != nil {
		a.silences = nil
		return err
	}
	silences := map[string]silence{}
	err := l.db.Query(ctx, "SELECT id, sequence FROM tollgate_ledger_runs WHERE live", nil, func(row *sql.Rows) error {
		var run string
		var latest silence
		err := row.Scan(&run, &latest.sequence)
		if before := a.silences[run]; before.sequence == latest.sequence {
			latest.ticks = before.ticks + 1
		}
		silences[run] = latest
		return err
	})
	if err != nil {
		return err
	}
	a.silences = silences
	for run, s := range silences {
		if s.ticks < deadAfterTicks {
			continue
		}
		err := l.db.Exec(ctx, "UPDATE tollgate_ledger_runs SET live = FALSE WHERE id = $1 AND sequence = $2", run, s.sequence)
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp books all that the fleet has recorded so far. It does not wait long for a replica
// that is late.
func (l *Ledger) catchUp(ctx context.Context) error {
	target := l.now()
	if err := l.Flush(ctx); err != nil {
		return err
	}
	for giveUpAt := time.Now().Add(catchUpTime); ; time.Sleep(tick / 20) {
		var late int
		err := l.db.Scan(ctx, "SELECT count(*) FROM tollgate_ledger_runs WHERE live AND id <> $1 AND through_micros < $2",
			[]any{l.appender.run, int64(target)}, &late)
		if err != nil {
			return err
		}
		if late == 0 || time.Now().After(giveUpAt) {
			return l.RollUp(ctx)
		}
	}
}
