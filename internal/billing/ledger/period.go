package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// longestPeriod is the length of a month that a moved billing day has extended.
const longestPeriod = 62 * day

var periodsTable = database.Table{
	Name: "tollgate_ledger_periods", Key: []string{"domain", "account", "start_micros", "scope"},
	Values: []string{
		"until_micros", "end_micros", "billing_day", "closed", "tier", "requests", "refused", "cost", "from_credit", "overage",
	},
}

// period is one billing period of an account. It has the bounds that a monthly quota has in the store.
type period struct {
	// While the period is open, its end is the first billing day that is not before until.
	// So a moved billing day extends the period, and moving it back restores the end.
	start, until, end ratelimit.Time
	billingDay        uint8
	closed            bool
	// usage has an item for each scope, in order. A period with none is not stored.
	usage   []*periodUsage
	changed bool
}

// periodUsage is what an account has used of one scope in one period.
type periodUsage struct {
	Scope string
	// Tier is the one that the account was on at its last use.
	Tier string
	Sums
	FromCredit, Overage int64
}

func (u *periodUsage) included() int64 { return u.Cost - u.FromCredit - u.Overage }

// usageIn returns the period's usage of a scope, which it adds if need be.
func (p *period) usageIn(scope string) *periodUsage {
	at, found := slices.BinarySearchFunc(p.usage, scope, func(u *periodUsage, scope string) int { return strings.Compare(u.Scope, scope) })
	if !found {
		p.usage = slices.Insert(p.usage, at, &periodUsage{Scope: scope})
	}
	return p.usage[at]
}

func monthFrom(billingDay uint8) ratelimit.Window {
	return ratelimit.Window{Unit: ratelimit.Month, Count: 1, StartDay: billingDay}
}

// billingDay returns the account's. One that is deleted keeps that of its last period.
func (a *account) billingDay() uint8 {
	switch {
	case a.terms != nil:
		return max(1, a.terms.BillingDay)
	case len(a.periods) > 0:
		return a.periods[len(a.periods)-1].billingDay
	}
	return 1
}

// followBillingDay gives an open period the end that the account's billing day now leads to.
func (a *account) followBillingDay(p *period) {
	billingDay, moved := a.billingDay(), a.terms.Month()
	if moved.FormerStart <= p.start && p.start < moved.FormerEnd {
		// The day moved in this period. If it had moved before, the period's old end is later than the row says.
		p.until = max(p.until, moved.FormerEnd)
	}
	_, end := ratelimit.WindowAt(monthFrom(billingDay), p.until-1)
	if p.start < moved.FormerStart {
		// A period before that one keeps its end.
		end = min(cmp.Or(p.end, end), moved.FormerStart)
	}
	for _, later := range a.periods {
		if later.start > p.start {
			end = min(end, later.start)
		}
	}
	p.changed = p.changed || end != p.end || billingDay != p.billingDay
	p.end, p.billingDay = end, billingDay
}

// periodAt returns the period that holds a time: a stored one, or else one with no usage.
// One that has ended by closedBy is closed.
func (a *account) periodAt(t, closedBy ratelimit.Time) *period {
	p := &period{}
	month := monthFrom(a.billingDay())
	if a.terms != nil {
		month = a.terms.Month()
	}
	p.start, p.until = ratelimit.WindowAt(month, t)
	if month.FormerStart <= t && t < month.FormerEnd {
		p.until = month.FormerEnd // the billing day may yet be moved back
	}
	for _, stored := range a.periods {
		if stored.start <= t && t < stored.end {
			return stored
		}
		if stored.end <= t {
			p.start = max(p.start, stored.end)
		}
	}
	a.followBillingDay(p)
	p.closed = p.end <= closedBy
	return p
}

// openPeriod returns the period that the usage of an hour is booked to, and the hour that it is
// booked at. If its own period is closed, that is the first hour of the first open one.
func (a *account) openPeriod(at, closedBy ratelimit.Time) (*period, ratelimit.Time) {
	p := a.periodAt(at, closedBy)
	for p.closed {
		at = p.end
		p = a.periodAt(at, closedBy)
	}
	if !slices.Contains(a.periods, p) {
		a.periods = append(a.periods, p)
		slices.SortFunc(a.periods, func(x, y *period) int { return cmp.Compare(x.start, y.start) })
	}
	p.until, p.changed = max(p.until, at+1), true
	return p, at
}

// readPeriods reads the periods that end after a time.
func (p *page) readPeriods(ctx context.Context, s *database.Session, endingAfter ratelimit.Time) error {
	rest := fmt.Sprintf("AND end_micros > %d", endingAfter)
	err := p.query(ctx, s, periodsTable, rest, func(row *sql.Rows) error {
		var name string
		var read period
		var u periodUsage
		err := row.Scan(&name, &read.start, &u.Scope, &read.until, &read.end, &read.billingDay, &read.closed,
			&u.Tier, &u.Requests, &u.Refused, &u.Cost, &u.FromCredit, &u.Overage)
		if err != nil {
			return err
		}
		a := p.byName[name]
		at, found := slices.BinarySearchFunc(a.periods, read.start, func(p *period, start ratelimit.Time) int { return cmp.Compare(p.start, start) })
		if !found {
			a.periods = slices.Insert(a.periods, at, &read)
		}
		*a.periods[at].usageIn(u.Scope) = u
		return nil
	})
	for _, a := range p.accounts {
		for _, period := range a.periods {
			if !period.closed {
				a.followBillingDay(period)
			}
		}
	}
	return err
}

func (a *account) periodRows() (rows [][]any) {
	for _, p := range a.periods {
		if !p.changed {
			continue
		}
		for _, u := range p.usage {
			rows = append(rows, []any{
				a.domain, a.name, int64(p.start), u.Scope, int64(p.until), int64(p.end), int64(p.billingDay), p.closed,
				u.Tier, u.Requests, u.Refused, u.Cost, u.FromCredit, u.Overage,
			})
		}
	}
	return rows
}

// closePeriods closes some of the periods that have ended by a time, which every live replica
// has written past. It reports whether that was all of them.
func (b *booking) closePeriods(ctx context.Context, endedBy ratelimit.Time) (isDone bool, _ error) {
	var ids []accountID
	earliest := endedBy
	query := "SELECT domain, account, end_micros FROM tollgate_ledger_periods WHERE NOT closed AND until_micros <= $1"
	err := b.tx.Query(ctx, query, []any{int64(endedBy)}, func(row *sql.Rows) error {
		var id accountID
		var end ratelimit.Time
		err := row.Scan(&id.domain, &id.name, &end)
		ids, earliest = append(ids, id), min(earliest, end)
		return err
	})
	if err != nil {
		return false, err
	}

	closings := 0
	for domain, names := range inPages(slices.Values(ids)) {
		if closings >= maxClosingsPerRollUp {
			return false, nil
		}
		page := b.newPage(domain, names)
		if err := page.readPeriods(ctx, &b.tx.Session, earliest-1); err != nil {
			return false, err
		}
		for _, a := range page.accounts {
			for _, p := range a.periods {
				if !p.closed && p.end <= endedBy {
					p.closed, p.changed = true, true
					b.addClosedEvent(a, p)
					closings++
				}
			}
		}
		if err := b.prolongCounts(ctx, page, endedBy); err != nil {
			return false, err
		}
		if err := page.write(ctx, b.tx, b.version()); err != nil {
			return false, err
		}
	}
	return true, nil
}

// prolongCounts keeps the monthly counts of periods that a moved billing day has taken past their
// old end. An idle account's count would otherwise expire before its period, if the day is moved again.
func (b *booking) prolongCounts(ctx context.Context, p *page, now ratelimit.Time) error {
	isLengthened := func(a *account) bool {
		month := a.terms.Month()
		start, _ := ratelimit.WindowAt(month, now)
		return month.FormerEnd != 0 && start == month.FormerStart
	}
	if !slices.ContainsFunc(p.accounts, isLengthened) {
		return nil
	}
	if err := p.readCounts(ctx, &b.tx.Session, now-longestPeriod); err != nil {
		return err
	}
	for _, a := range p.accounts {
		month := a.terms.Month()
		for _, c := range a.counts {
			isOfPeriod := c.kind == ratelimit.KindOf(month) && c.Until > month.FormerStart
			if isOfPeriod && isLengthened(a) {
				c.Until, c.changed = max(c.Until, month.FormerEnd, now), true
			}
		}
	}
	return nil
}
