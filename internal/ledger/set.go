package ledger

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// SetCounts sets counts of quotas, in the store and in the ledger's record of them, so that
// they stay set if the store is lost. Totals and periods stay as they are. The count of a paid
// quota keeps the credit and the overage that it has used.
func (l *Ledger) SetCounts(ctx context.Context, domain string, settings []quota.Setting) error {
	if _, err := l.catchUp(ctx); err != nil {
		return err
	}
	err := l.changeCounts(ctx, domain, settings, func(r *reading, s *quota.Setting) {
		c := r.count
		c.Included = s.Included
		if !s.Terms.Paid {
			c.FromCredit, c.Overage = 0, 0
		}
		c.added, c.returned, c.notified = c.Total(), 0, ""
		c.resetAt = max(r.result.At, c.resetAt+1)
		r.charge.Op, r.charge.Cost = ratelimit.Set, uint64(min(c.Total(), ratelimit.MaxWindowSize))
	})
	if err != nil {
		return err
	}
	// Costs from before the reset are left out of the count, along with any that share their total.
	// Booking them now keeps those to a second's worth.
	_, _ = l.catchUp(ctx)
	return nil
}

// RaiseCounts is like SetCounts, but lowers no count. It is for usage that an import brings
// along, so an import that is run again changes nothing.
func (l *Ledger) RaiseCounts(ctx context.Context, domain string, settings []quota.Setting) error {
	for some := range slices.Chunk(settings, 10*accountsPerPage) {
		err := l.changeCounts(ctx, domain, some, func(r *reading, s *quota.Setting) {
			c := r.count
			missing := max(0, s.Included-c.Included)
			c.Included += missing
			c.added = quota.Add(c.added, missing)
			r.charge = r.charge.Raise(c.costInStore(), r.result)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// changeCounts reads the count of each setting from the store and the ledger, and has change
// give it new figures and a charge. It then stores both.
func (l *Ledger) changeCounts(ctx context.Context, domain string, settings []quota.Setting, change func(*reading, *quota.Setting)) error {
	byAccount := map[string][]*quota.Setting{}
	var ids []accountID
	for i := range settings {
		s := &settings[i]
		byAccount[s.Account], ids = append(byAccount[s.Account], s), append(ids, accountID{domain, s.Account})
	}
	err := l.withLock(ctx, func(b *booking) error {
		for _, names := range inPages(slices.Values(ids)) {
			if err := b.changePage(ctx, b.newPage(domain, names), byAccount, change); err != nil {
				return err
			}
		}
		return b.finish(ctx, b.head.through, b.head.took)
	})
	if err != nil {
		return err
	}
	return l.loadStandings(ctx)
}

func (b *booking) changePage(ctx context.Context, p *page, byAccount map[string][]*quota.Setting, change func(*reading, *quota.Setting)) error {
	if err := p.readAll(ctx, &b.tx.Session, b.head.now-clockMargin); err != nil {
		return err
	}
	var readings []reading
	var settings []*quota.Setting
	for _, a := range p.accounts {
		for _, s := range byAccount[a.name] {
			readings, settings = append(readings, reading{account: a, charge: s.Charge}), append(settings, s)
		}
	}
	if err := b.send(ctx, readings); err != nil {
		return err
	}
	for i, s := range settings {
		r := &readings[i]
		r.count = r.account.countAt(s.Charge.Key, s.Scope, s.Charge.Limit.Window, r.result.At)
		r.count.terms, r.count.changed = s.Terms, true
		r.account.creditFor(s.Scope, s.Terms)
		change(r, s)
		b.addStandings(r.account)
	}
	if err := p.write(ctx, b.tx, b.version()); err != nil {
		return err
	}
	return b.send(ctx, readings)
}
