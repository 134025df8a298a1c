package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file compares an account's rows with each other. A roll-up writes them in one transaction,
// so they agree at every moment. Before a gap, only the bounds hold that missing rows leave true.

// find notes a difference, unless its check has found one in the scope already.
func (a *auditedAccount) find(scope string, check Check, format string, args ...any) {
	isSame := func(f Finding) bool { return f.Scope == scope && f.Check == check }
	if !slices.ContainsFunc(a.findings, isSame) {
		a.findings = append(a.findings, Finding{a.Domain, a.Name, scope, check, fmt.Sprintf(format, args...)})
	}
}

func dateOf(t ratelimit.Time) string { return timeOf(t).Format(time.DateOnly) }

func (s Sums) spelled() string {
	return fmt.Sprintf("requests %d, refused %d, cost %d", s.Requests, s.Refused, s.Cost)
}

// addsUpTo reports whether the sum of some parts agrees with their whole. If some may be missing, it must only
// not exceed the whole. That says nothing of the cost, since a missing part may be a refund.
func (s Sums) addsUpTo(whole Sums, hasAll bool) bool {
	if !hasAll {
		return s.Requests <= whole.Requests && s.Refused <= whole.Refused
	}
	// Sums that have stopped at maxSum depend on the order of their parts.
	hasOverflowed := min(s.Cost, whole.Cost) >= maxSum/2
	return s.Requests == whole.Requests && s.Refused == whole.Refused && (s.Cost == whole.Cost || hasOverflowed)
}

// compareHours compares the rows of one day with the sums of its hours.
func (a *auditedAccount) compareHours(missing gaps, ofDay, ofHours spans) {
	for _, either := range []spans{ofDay, ofHours} {
		for key := range either {
			isKept := key.start >= missing[periodsGap]
			if isKept && !ofHours[key].addsUpTo(ofDay[key], key.start >= missing[hoursGap]) {
				a.find(key.scope, CheckHours, "the day %s of key %q has %s; its hours have %s",
					dateOf(key.start), key.keyID, ofDay[key].spelled(), ofHours[key].spelled())
			}
		}
	}
}

// addToPeriod adds a day to the latest period that starts by then. An open period's end may yet move.
func (a *auditedAccount) addToPeriod(missing gaps, row *spanRow) {
	var latest ratelimit.Time
	for i := range slices.Backward(a.periods) {
		p := &a.periods[i]
		if p.Start > row.Start {
			continue
		}
		latest = max(latest, p.Start)
		if p.Start == latest && p.Scope == row.Scope {
			p.ofDays.add(row.Sums)
			return
		}
	}
	if row.Start >= missing[periodsGap] && row.Sums != (Sums{}) {
		a.find(row.Scope, CheckDays, "the day %s has %s, and is in no period", dateOf(row.Start), row.spelled())
	}
}

// compareSums makes the checks that need all of the account's rows.
func (a *auditedAccount) compareSums(missing gaps) {
	scopes := map[string]bool{}
	for i := range a.periods {
		p := &a.periods[i]
		scopes[p.Scope] = true
		hasAllDays := p.Start >= max(missing[daysGap], missing[periodsGap])
		if !p.ofDays.addsUpTo(p.Sums, hasAllDays) {
			a.find(p.Scope, CheckDays, "the period from %s has %s; its days have %s", dateOf(p.Start), p.spelled(), p.ofDays.spelled())
		}
		overlaps := func(later auditedPeriod) bool { return p.Start < later.Start && later.Start < p.End }
		if at := slices.IndexFunc(a.periods[i:], overlaps); at >= 0 {
			a.find(p.Scope, CheckPeriods, "the period from %s ends on %s; the next starts on %s", dateOf(p.Start), dateOf(p.End), dateOf(a.periods[i+at].Start))
		}
	}
	for _, c := range a.counts.counts {
		scopes[c.scope] = true
	}
	for scope := range a.credit {
		scopes[scope] = true
	}
	for scope := range scopes {
		a.compareCredit(missing, scope)
		a.compareCounts(missing, scope)
	}
}

// billed is the part of some costs that was not included.
type billed struct{ credit, overage int64 }

func (b *billed) add(credit, overage int64) {
	b.credit, b.overage = addCosts(b.credit, credit), addCosts(b.overage, overage)
}

// billedSince returns what the periods of a scope bill, from those that start at a time.
func (a *auditedAccount) billedSince(scope string, since ratelimit.Time) (sum billed) {
	for i := range a.periods {
		if p := &a.periods[i]; p.Scope == scope && p.Start >= since {
			sum.add(p.FromCredit, p.Overage)
		}
	}
	return sum
}

// hasAllPeriods reports whether the account is too young for any of its periods to have been pruned.
func (a *auditedAccount) hasAllPeriods(missing gaps) bool { return a.since > missing[periodsGap] }

// compareCredit compares the credit that the periods bill with the credit spent.
func (a *auditedAccount) compareCredit(missing gaps, scope string) {
	c, ofPeriods := a.credit[scope], a.billedSince(scope, 0).credit
	hasOverflowed := c.spent.Net() == ratelimit.MaxCount
	billsTooMuch := ofPeriods > c.spent.Sum()
	billsTooLittle := ofPeriods < c.spent.Sum() && a.hasAllPeriods(missing)
	if (billsTooMuch || billsTooLittle) && !hasOverflowed {
		a.find(scope, CheckCredit, "%d of credit is spent; its periods bill %d from credit", c.spent.Sum(), ofPeriods)
	}
}

// compareCounts compares what the periods bill with the quotas' counts. It compares the sums
// of all, since a cost that comes too late for its period is billed in the next.
func (a *auditedAccount) compareCounts(missing gaps, scope string) {
	var ofCounts billed
	for _, c := range a.counts.counts {
		if c.scope == scope {
			ofCounts.add(c.billed())
		}
	}
	all := a.billedSince(scope, 0)
	// The counts of these periods are all there. The period at the gap may bill late costs of one that is not.
	recent := a.billedSince(scope, missing[countsGap]+day)
	hasAllCounts := !slices.ContainsFunc(a.periods, func(p auditedPeriod) bool { return p.Start < missing[countsGap]+day })
	// A count may outlive its period, and the oldest period that is kept may have a late refund of one that is not.
	hasAllPeriods := a.hasAllPeriods(missing)
	billsTooMuch := recent.overage > ofCounts.overage
	billsTooLittle := all.overage < ofCounts.overage && hasAllPeriods
	switch {
	case billsTooMuch || billsTooLittle:
		a.find(scope, CheckQuotas, "its periods bill %d of overage; the counts of its quotas have %d", all.overage, ofCounts.overage)
	case hasAllCounts && hasAllPeriods && ofCounts.credit != all.credit:
		a.find(scope, CheckQuotas, "its periods bill %d from credit; the counts of its quotas have %d", all.credit, ofCounts.credit)
	}
}
