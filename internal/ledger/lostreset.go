package ledger

import (
	"context"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// recordTime is how long after the store has got a cost its replica may take to record it.
	recordTime = ratelimit.Time(2 * time.Second / time.Microsecond)
	// maxExcesses bounds the excesses that wait to be judged.
	maxExcesses = countsPerTransaction
)

// excess is a reading of a count that was reset, in which the store had more than the ledger.
// Usually the difference is costs that are on their way. If they never arrive, the store
// was rolled back to before the reset.
type excess struct {
	reading
	// readAt is on the database's clock.
	readAt ratelimit.Time
}

// isExcess reports whether the store had more of a count than it has been charged since a reset.
func (r *reading) isExcess() bool {
	return r.count.resetAt != 0 && int64(r.result.Used) > r.count.added
}

// noteExcesses keeps the first excess of each count.
func (l *Ledger) noteExcesses(readings []reading) {
	excesses := l.restorer.excesses
	for _, r := range readings {
		if !r.isExcess() || len(excesses) >= maxExcesses || l.holdsReserves(&r) {
			continue
		}
		if _, isNoted := excesses[r.count.Key]; !isNoted {
			excesses[r.count.Key] = excess{r, l.now()}
		}
	}
}

// holdsReserves reports whether a count's scope has reserves. The store has those for as long as their
// requests are open and the ledger never does, so an excess there shows nothing.
func (l *Ledger) holdsReserves(r *reading) bool {
	rules := l.options.Rules().Domain(r.account.domain)
	if rules == nil {
		return false
	}
	match := rules.MatchAccountScope(r.account.name, r.count.scope, l.options.Live)
	return match.Charging().Reserve > 0
}

// repeatLostResets judges the excesses whose costs would be booked by now, and sets
// the counts whose excess those have not explained.
func (l *Ledger) repeatLostResets(ctx context.Context) error {
	excesses := l.restorer.excesses
	if len(excesses) == 0 {
		return nil
	}
	h, err := l.readHead(ctx, &l.db.Session)
	if err != nil {
		return err
	}
	var due []reading
	for key, e := range excesses {
		if e.readAt+recordTime < h.booked() {
			due = append(due, e.reading)
			delete(excesses, key)
		}
	}
	if len(due) == 0 {
		return nil
	}

	var lost []reading
	err = l.withLock(ctx, func(b *booking) (err error) {
		lost, err = b.findUnexplained(ctx, due)
		return err
	})
	if err != nil || len(lost) == 0 {
		return err
	}
	// Setting a count drops the costs that are not booked, until they are and it is raised. This keeps them few.
	if _, err := l.catchUp(ctx); err != nil {
		return err
	}
	return l.withLock(ctx, func(b *booking) error { return b.setAgain(ctx, lost) })
}

// findUnexplained returns the readings that are still excesses.
func (b *booking) findUnexplained(ctx context.Context, readings []reading) (unexplained []reading, _ error) {
	err := b.readAgain(ctx, readings, func(r reading, _ *count) {
		if r.isExcess() {
			unexplained = append(unexplained, r)
		}
	})
	return unexplained, err
}

// setAgain sets counts in the store to the ledger's. It leaves alone one that another
// replica has set first, and one whose window has ended.
func (b *booking) setAgain(ctx context.Context, lost []reading) error {
	var fresh, sets []reading
	err := b.readAgain(ctx, lost, func(r reading, _ *count) { fresh = append(fresh, r) })
	if err == nil {
		err = b.send(ctx, fresh)
	}
	if err != nil {
		return err
	}
	for _, r := range fresh {
		if r.isRunning() && r.isExcess() {
			r.charge.Op, r.charge.Cost = ratelimit.Set, r.count.costInStore()
			sets = append(sets, r)
		}
	}
	if len(sets) == 0 {
		return nil
	}
	b.restorer.lostAt = b.options.Clock.Now()
	if err := b.send(ctx, sets); err != nil {
		return err
	}
	b.restorer.restored.Add(uint64(len(sets)))
	b.options.Log.Warn("the store of usage had more of some quotas than was used since their reset; they are set from the ledger", "quotas", len(sets))
	return nil
}
