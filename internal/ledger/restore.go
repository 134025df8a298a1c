package ledger

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/internal/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// sampleSize is how many accounts each of a tick's samples has.
	sampleSize = 50
	// sweepRestFactor is how many times its own length passes between two sweeps of all counts.
	sweepRestFactor = 4
	// chargesPerCall bounds one call to the store.
	chargesPerCall = 200
	// clockMargin allows for the difference between the clocks of the database and the store.
	clockMargin = hour
)

// restorer is the state of [Ledger.Restore].
type restorer struct {
	recent   recentAccounts
	restored atomic.Uint64

	// cursor is the last account that the walk through all of them has checked.
	cursor accountID
	// sweptTo is the last account that a sweep checked before it failed. The next goes on from there.
	sweptTo accountID
	// sweepAfter is the time before which no further sweep begins.
	sweepAfter time.Time
	// lostAt is when this replica last found that the store had lost a count.
	lostAt time.Time
	// excesses are the counts whose reset the store may have lost, by their key there.
	excesses map[string]excess
}

// reading is a count, with what the store had of it.
type reading struct {
	account *account
	count   *count
	charge  ratelimit.Charge
	result  ratelimit.Result
}

// isRunning reports whether the count is that of the window in which the store was read.
func (r *reading) isRunning() bool {
	return r.account.findCount(r.count.Key, r.account.windowOf(r.count), r.result.At) == r.count
}

// isShort reports whether the store had less than the ledger.
func (r *reading) isShort() bool { return r.result.Used < r.count.costInStore() }

// Restore compares some counts with the store's, and puts back those that the store has lost.
// One loss makes others likely, so it then sweeps them all. It must not be called during Run.
//
// The counts that it samples are those of accounts that this replica has served lately, and the
// next few of all accounts. So it needs no sign from the store that it was emptied or rolled back.
func (l *Ledger) Restore(ctx context.Context) error {
	short, err := l.checkSample(ctx)
	if err != nil {
		return err
	}
	// What a sweep has found is put back even if the sweep fails, as it may on a slow store.
	var sweepErr error
	if l.isSweepDue(len(short) > 0) {
		var found []reading
		found, sweepErr = l.sweep(ctx)
		short = append(short, found...)
	}
	return errors.Join(sweepErr, l.raiseShort(ctx, short), l.repeatLostResets(ctx))
}

// checkSample returns the short counts of this tick's samples.
func (l *Ledger) checkSample(ctx context.Context) ([]reading, error) {
	r := &l.restorer
	next, err := l.accountsAfter(ctx, r.cursor, sampleSize)
	if err != nil {
		return nil, err
	}
	r.cursor = accountID{}
	if len(next) == sampleSize {
		r.cursor = next[len(next)-1]
	}
	return l.findShort(ctx, append(next, r.recent.sample(sampleSize)...))
}

// isSweepDue reports whether to check all counts. Sweeps go on for a while after a loss: a raise leaves
// out the costs that are not booked yet, and the count is seen to be short of them only when they are.
func (l *Ledger) isSweepDue(foundShort bool) bool {
	r, now := &l.restorer, l.options.Clock.Now()
	isUnfinished := r.sweptTo != accountID{}
	lostLately := now.Sub(r.lostAt) < recentTime
	hasRested := !now.Before(r.sweepAfter)
	return hasRested && (foundShort || isUnfinished || lostLately)
}

// sweep returns the short counts of all accounts. If it fails, it returns those that it has found.
func (l *Ledger) sweep(ctx context.Context) (short []reading, _ error) {
	r, began := &l.restorer, l.options.Clock.Now()
	for {
		ids, err := l.accountsAfter(ctx, r.sweptTo, accountsPerPage)
		if err != nil {
			return short, err
		}
		if len(ids) == 0 {
			break
		}
		found, err := l.findShort(ctx, ids)
		if err != nil {
			return short, err
		}
		short, r.sweptTo = append(short, found...), ids[len(ids)-1]
	}
	ended := l.options.Clock.Now()
	r.sweptTo, r.sweepAfter = accountID{}, ended.Add(sweepRestFactor*ended.Sub(began))
	return short, nil
}

// fillEmptyStore puts every count into a store that nothing has used yet.
func (l *Ledger) fillEmptyStore(ctx context.Context) error {
	h, err := l.readHead(ctx, &l.db.Session)
	if err == nil && h.batches > 0 {
		err = l.RollUp(ctx)
	}
	if err != nil {
		return err
	}
	for after := (accountID{}); ; {
		ids, err := l.accountsAfter(ctx, after, accountsPerPage)
		if err != nil || len(ids) == 0 {
			return err
		}
		short, err := l.findShort(ctx, ids)
		if err == nil {
			err = l.raise(ctx, short)
		}
		if err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}

// accountsAfter returns the next accounts that have counts, in the database's order.
func (l *Ledger) accountsAfter(ctx context.Context, after accountID, most int) (ids []accountID, _ error) {
	query := "SELECT DISTINCT domain, account FROM tollgate_ledger_counts WHERE (domain, account) > ($1, $2) ORDER BY domain, account LIMIT $3"
	err := l.db.Query(ctx, query, []any{after.domain, after.name, most}, func(row *sql.Rows) error {
		var id accountID
		err := row.Scan(&id.domain, &id.name)
		ids = append(ids, id)
		return err
	})
	return ids, err
}

// readCurrent reads the accounts, with the counts that may be running.
func (l *Ledger) readCurrent(ctx context.Context, s *database.Session, ids []accountID) (map[accountID]*account, error) {
	accounts := map[accountID]*account{}
	for domain, names := range inPages(slices.Values(ids)) {
		page := l.newPage(domain, names)
		if err := page.readCounts(ctx, s, l.now()-clockMargin); err != nil {
			return nil, err
		}
		for _, a := range page.accounts {
			accounts[a.accountID] = a
		}
	}
	return accounts, nil
}

// findShort returns those counts of some accounts that are lower in the store than in the ledger.
// It reads the ledger first: all that the ledger then has was in the store before.
// It also notes the counts that are higher in the store although they were reset.
func (l *Ledger) findShort(ctx context.Context, ids []accountID) ([]reading, error) {
	accounts, err := l.readCurrent(ctx, &l.db.Session, ids)
	if err != nil {
		return nil, err
	}
	var readings []reading
	for a := range maps.Values(accounts) {
		for _, c := range a.counts {
			if c.floor() > 0 || c.resetAt != 0 {
				readings = append(readings, reading{account: a, count: c, charge: a.readCharge(c)})
			}
		}
	}
	if err := l.send(ctx, readings); err != nil {
		return nil, err
	}
	running := slices.DeleteFunc(readings, func(r reading) bool { return !r.isRunning() })
	l.noteExcesses(running)
	return slices.DeleteFunc(running, func(r reading) bool { return !r.isShort() }), nil
}

// readCharge returns a charge that reads a count in the store, and cannot be refused.
func (a *account) readCharge(c *count) ratelimit.Charge {
	window := a.windowOf(c)
	// Until is no longer a window's end once the count has been used past that.
	if isAnEnd := c.Until%day == 0; isAnEnd && window.StartDay != 0 {
		window.FormerEnd = c.Until // a count that is put back ends when it would have
	}
	limit := ratelimit.Limit{Algorithm: ratelimit.FixedWindow, Size: ratelimit.MaxWindowSize, Window: window}
	return ratelimit.Charge{Key: c.Key, Limit: limit, Shadow: true, Protected: true}
}

// send gives the store the charge of each reading, and fills in the results. The charges
// are safe to repeat, so a call that fails is tried again.
func (l *Ledger) send(ctx context.Context, readings []reading) error {
	const attempts = 3
	for some := range slices.Chunk(readings, chargesPerCall) {
		charges := make([]ratelimit.Charge, len(some))
		for i := range some {
			charges[i] = some[i].charge
		}
		results, err := l.options.Store.Spend(ctx, charges)
		for attempt := 1; err != nil && attempt < attempts; attempt++ {
			results, err = l.options.Store.Spend(ctx, charges)
		}
		if err != nil {
			return err
		}
		for i := range some {
			some[i].result = results[i]
		}
	}
	return nil
}
