package ledger

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// countsPerTransaction bounds the counts that are put back while the ledger's lock is held once.
const countsPerTransaction = 10 * accountsPerPage

// raiseShort books what the fleet has recorded, and then raises those of the short counts that are lost.
func (l *Ledger) raiseShort(ctx context.Context, short []reading) error {
	if len(short) == 0 {
		return nil
	}
	hasAllRefunds, err := l.catchUp(ctx)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(short, countsPerTransaction) {
		if err := l.withLock(ctx, func(b *booking) error { return b.raiseLost(ctx, some, hasAllRefunds) }); err != nil {
			return err
		}
	}
	return nil
}

// raiseLost raises those of the short counts whose difference no refund or reset has explained
// since. It holds the ledger's lock, so no reset comes between its look at the ledger and its charge.
//
// A replica that is late may have refunds, and a raise would take those from the account for good. So
// until it has written or is taken for dead, only a count that lacks more than half is taken for lost.
func (b *booking) raiseLost(ctx context.Context, short []reading, hasAllRefunds bool) error {
	var lost []reading
	err := b.readAgain(ctx, short, func(r reading, before *count) {
		used, least := int64(r.result.Used), before.added-r.count.returned
		if used < least && (hasAllRefunds || used < least-used) {
			lost = append(lost, r)
		}
	})
	if err != nil || len(lost) == 0 {
		return err
	}
	b.restorer.lostAt = b.options.Clock.Now()
	return b.raise(ctx, lost)
}

// readAgain passes on some readings, each with its count as the ledger has it now, and as it had it
// before. Each count comes once, and none that was reset in between.
func (b *booking) readAgain(ctx context.Context, readings []reading, each func(r reading, before *count)) error {
	ids := make([]accountID, len(readings))
	for i := range readings {
		ids[i] = readings[i].account.accountID
	}
	accounts, err := b.readCurrent(ctx, &b.tx.Session, ids)
	if err != nil {
		return err
	}
	seen := map[*count]bool{}
	for _, r := range readings {
		before := r.count
		r.account = accounts[r.account.accountID]
		r.count = r.account.findCount(before.Key, r.charge.Limit.Window, r.result.At)
		if r.count != nil && r.count.resetAt == before.resetAt && !seen[r.count] {
			seen[r.count] = true
			each(r, before)
		}
	}
	return nil
}

// raise brings counts in the store up to the ledger's.
func (l *Ledger) raise(ctx context.Context, readings []reading) error {
	for i := range readings {
		r := &readings[i]
		r.charge = r.charge.Raise(r.count.costInStore(), r.result)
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

// costInStore returns the count's floor, within what the store can hold.
func (c *count) costInStore() uint64 { return uint64(min(max(c.floor(), 0), ratelimit.MaxWindowSize)) }
