package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/database"
	"github.com/tollgate-rls/tollgate/internal/notify"
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// booking is one transaction that holds the ledger's lock.
type booking struct {
	*Ledger
	tx *database.Tx
	// head is the ledger's as the transaction began.
	head head
	// events are for the outbox.
	events []notify.Event
}

// version returns the one that the transaction gives the ledger.
func (b *booking) version() int64 { return b.head.version + 1 }

// bookTotals adds totals to the hours, days, periods and counts of their accounts.
func (b *booking) bookTotals(ctx context.Context, all totals) error {
	byAccount := map[accountID][]*total{}
	for key, t := range all {
		id := accountID{key.Domain, key.Account}
		byAccount[id] = append(byAccount[id], t)
	}
	for domain, names := range inPages(maps.Keys(byAccount)) {
		page := b.newPage(domain, names)
		earliest := b.head.now
		for _, name := range names {
			for _, t := range byAccount[accountID{domain, name}] {
				earliest = min(earliest, t.earliest())
			}
		}
		if err := page.readAll(ctx, &b.tx.Session, earliest); err != nil {
			return err
		}
		for _, a := range page.accounts {
			b.bookAccount(a, byAccount[a.accountID])
		}
		if err := page.write(ctx, b.tx, b.version()); err != nil {
			return err
		}
	}
	return nil
}

// earliest returns the earliest time that a total has, on either clock.
func (t *total) earliest() ratelimit.Time {
	earliest := t.Key.Hour
	for i := range t.Quotas {
		earliest = min(earliest, t.Quotas[i].First)
	}
	return earliest
}

// quotaBooking is what a total added to a count, with the row of the period that it is billed in.
type quotaBooking struct {
	*quotaTotal
	scope string
	// usage is nil if the total has no usage, and only tells that the store has got an earlier cost.
	usage *periodUsage
}

// bookAccount books one account's totals.
func (b *booking) bookAccount(a *account, list []*total) {
	slices.SortFunc(list, func(x, y *total) int {
		return cmp.Or(cmp.Compare(x.Key.Hour, y.Key.Hour), cmp.Compare(x.TierAt, y.TierAt))
	})
	var quotas []quotaBooking
	for _, t := range list {
		var usage *periodUsage
		if t.hasUsage() {
			usage = b.bookSums(a, t)
		}
		for i := range t.Quotas {
			quotas = append(quotas, quotaBooking{&t.Quotas[i], t.Key.Scope, usage})
		}
	}

	// Costs are split in the order in which they came.
	slices.SortFunc(quotas, func(x, y quotaBooking) int { return cmp.Compare(x.bookingTime(), y.bookingTime()) })
	for _, q := range quotas {
		b.bookQuota(a, q)
	}
	b.addStandings(a)
	b.addQuotaEvents(a)
}

// bookingTime returns the time by which costs are put in order. A refund comes after those of its day.
func (q *quotaTotal) bookingTime() ratelimit.Time {
	if q.onlyRefunds() {
		return startOf(day, q.First) + day - 1
	}
	return q.First
}

func (t *total) hasUsage() bool {
	hasCost := func(q quotaTotal) bool { return q.Cost != q.Returned }
	return t.Sums != Sums{} || slices.ContainsFunc(t.Quotas, hasCost)
}

// bookSums adds a total's sums to an hour, a day and a period, and returns that period's row.
func (b *booking) bookSums(a *account, t *total) *periodUsage {
	key := t.Key
	period, at := a.openPeriod(min(key.Hour, startOf(hour, b.head.now)), b.head.through)
	usage := period.usageIn(key.Scope)
	usage.add(t.Sums)
	usage.Tier = cmp.Or(t.Tier, usage.Tier)
	a.hours.add(spanKey{at, key.Scope, key.KeyID}, t.Sums)
	a.days.add(spanKey{startOf(day, at), key.Scope, key.KeyID}, t.Sums)
	return usage
}

// bookQuota adds a cost to its count, and splits it into included, credit and overage.
func (b *booking) bookQuota(a *account, q quotaBooking) {
	c := a.countAt(q.Key, q.scope, q.Window, q.First)
	c.changed = true
	c.returned = quota.Add(c.returned, q.Returned)
	if q.First < c.resetAt {
		q.Cost, q.Added = 0, 0 // the reset has forgiven it, so it stays included
	}
	c.added = quota.Add(c.added, q.Added)
	c.Until = max(c.Until, q.Last+1)

	// Batches are not booked in the order of their costs. One that is overtaken by a change of
	// terms must not be billed for what came after it.
	terms := q.Terms
	switch {
	case q.Cost == 0: // a refund or a refusal overtakes nothing
	case q.Last < c.latestAt:
		terms = terms.Better(c.terms)
	default:
		c.terms, c.latestAt = terms, q.Last
	}

	scopeCredit := a.creditFor(q.scope, q.Terms)
	split := c.Next(q.Cost-q.Returned, terms, scopeCredit.spent)
	c.Split = c.Plus(split)
	scopeCredit.spent = quota.Add(scopeCredit.spent, split.FromCredit)
	if q.usage != nil {
		q.usage.FromCredit = quota.Add(q.usage.FromCredit, split.FromCredit)
		q.usage.Overage = quota.Add(q.usage.Overage, split.Overage)
	}
}
