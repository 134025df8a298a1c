package ledger

import (
	"context"
	"database/sql"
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
	// sweepAfter is the time before which no further sweep begins.
	sweepAfter time.Time
}

// reading is a count, with what the store had of it.
type reading struct {
	account *account
	count   *count
	charge  ratelimit.Charge
	result  ratelimit.Result
}

// Restore compares some counts with the store's, and puts back those that the store has lost.
// One loss makes others likely, so it then sweeps them all. It must not be called during Run.
//
// The counts that it samples are those of accounts that this replica has served lately, and the
// next few of all accounts. So it needs no sign from the store that it was emptied or rolled back.
func (l *Ledger) Restore(ctx context.Context) error {
	r := &l.restorer
	next, err := l.accountsAfter(ctx, r.cursor, sampleSize)
	if err != nil {
		return err
	}
	r.cursor = accountID{}
	if len(next) == sampleSize {
		r.cursor = next[len(next)-1]
	}
	short, err := l.findShort(ctx, &l.db.Session, append(next, r.recent.sample(sampleSize)...))
	if err != nil || len(short) == 0 {
		return err
	}

	if began := time.Now(); began.After(r.sweepAfter) {
		short = nil
		err = l.eachShortPage(ctx, func(found []reading) error {
			short = append(short, found...)
			return nil
		})
		if err != nil {
			return err
		}
		r.sweepAfter = time.Now().Add(sweepRestFactor * time.Since(began))
	}
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	for some := range slices.Chunk(short, 10*accountsPerPage) {
		if err := l.withLock(ctx, func(b *booking) error { return b.raiseLost(ctx, some) }); err != nil {
			return err
		}
	}
	return nil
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
	return l.eachShortPage(ctx, func(found []reading) error { return l.raise(ctx, found) })
}

// eachShortPage finds all counts that are lower in the store than in the ledger, some at a time.
func (l *Ledger) eachShortPage(ctx context.Context, each func([]reading) error) error {
	for after := (accountID{}); ; {
		ids, err := l.accountsAfter(ctx, after, accountsPerPage)
		if err != nil || len(ids) == 0 {
			return err
		}
		short, err := l.findShort(ctx, &l.db.Session, ids)
		if err == nil {
			err = each(short)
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
func (l *Ledger) findShort(ctx context.Context, s *database.Session, ids []accountID) ([]reading, error) {
	accounts, err := l.readCurrent(ctx, s, ids)
	if err != nil {
		return nil, err
	}
	var readings []reading
	for a := range maps.Values(accounts) {
		for _, c := range a.counts {
			if c.floor() > 0 {
				readings = append(readings, reading{account: a, count: c, charge: a.readCharge(c)})
			}
		}
	}
	if err := l.send(ctx, readings); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(readings, func(r reading) bool {
		isRunning := r.account.findCount(r.count.Key, r.charge.Limit.Window, r.result.At) == r.count
		return !isRunning || int64(r.result.Used) >= min(r.count.floor(), ratelimit.MaxWindowSize)
	}), nil
}

// readCharge returns a charge that reads a count in the store, and cannot be refused.
func (a *account) readCharge(c *count) ratelimit.Charge {
	window := a.windowOf(c)
	if window.StartDay != 0 {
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

// raiseLost raises those of the short counts whose difference no refund or reset has explained
// since. It holds the ledger's lock, so no reset comes between its look at the ledger and its charge.
func (b *booking) raiseLost(ctx context.Context, short []reading) error {
	ids := make([]accountID, len(short))
	for i := range short {
		ids[i] = short[i].account.accountID
	}
	accounts, err := b.readCurrent(ctx, &b.tx.Session, ids)
	if err != nil {
		return err
	}
	var lost []reading
	for _, r := range short {
		before := r.count
		r.count = accounts[r.account.accountID].findCount(before.Key, r.charge.Limit.Window, r.result.At)
		if r.count == nil || r.count.resetAt != before.resetAt {
			continue
		}
		if int64(r.result.Used) < before.added-r.count.returned {
			lost = append(lost, r)
		}
	}
	return b.raise(ctx, lost)
}

// raise brings counts in the store up to the ledger's.
func (l *Ledger) raise(ctx context.Context, readings []reading) error {
	for i := range readings {
		r := &readings[i]
		r.charge = r.charge.Raise(uint64(min(r.count.floor(), ratelimit.MaxWindowSize)), r.result)
	}
	if err := l.send(ctx, readings); err != nil {
		return err
	}
	raised := slices.DeleteFunc(readings, func(r reading) bool { return !r.result.Changed })
	l.restorer.restored.Add(uint64(len(raised)))
	if len(raised) > 0 && l.isOpen.Load() {
		l.options.Log.Warn("the store of usage had lost quotas; they are back from the ledger", "quotas", len(raised))
	}
	return nil
}
