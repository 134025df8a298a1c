package engine

import (
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Ledger keeps what accounts have used. It is asked on the way of a request, so it must not block.
type Ledger interface {
	Record(Use)
	// Standing returns what is booked of an account's paid quotas in the scope with an id.
	Standing(domain, account, scope string) quota.Standing
}

// Use tells of what one request or report used in one scope of an account. Like an
// [Event], it is a value that its reader may keep.
type Use struct {
	// Time is when it counts, by the engine's clock. For a refund, that is when its request was admitted.
	Time time.Time
	// Scope is a [descriptors.ScopeID].
	Domain, Account, KeyID, Scope, Tier string
	// Requests is 1 for a request that went ahead, and Refused for one that did not. A report has neither.
	Requests, Refused int64
	// Cost is negative for a refund.
	Cost int64

	quotas shortList[QuotaCost]
}

// Quotas returns what became of each quota's count. The caller must not change them.
func (u *Use) Quotas() []QuotaCost { return u.quotas.items() }

// QuotaCost is a cost that was added to the count of a quota, or given back.
type QuotaCost struct {
	// Key is the count's key in the store.
	Key    string
	Window ratelimit.Window
	Terms  quota.Terms
	// At is a time in the count's window, on the store's clock.
	At   ratelimit.Time
	Cost int64
	// Degraded is set if the shared store has yet to get the cost.
	Degraded bool
	// IsFirst is set if the store had no count before this cost.
	IsFirst bool
}

// ledgerCost returns a cost as the ledger counts it: within what a count can hold.
func ledgerCost(cost uint64) int64 { return int64(min(cost, ratelimit.MaxWindowSize)) }

// billsInAdvance reports whether the ledger would bill a decision for work that is yet to be done.
// A refund or a cost that was already incurred counts whether or not its caller waits for the answer.
func (e *Engine) billsInAdvance(d *Decision) bool {
	if e.Ledger == nil || d.Account == "" {
		return false
	}
	for i := range d.Charges {
		if charge := &d.Charges[i]; charge.Op != ratelimit.Spend || charge.Overdraft == ratelimit.AlwaysOverdraw {
			return false
		}
	}
	return true
}

// recordUses tells the ledger of a decision, once for each account and scope in it.
func (e *Engine) recordUses(d *Decision) {
	if e.Ledger == nil || d.Cancelled || d.IsView {
		return
	}
	for i := range d.Matches {
		if match := &d.Matches[i]; match.Account != "" && d.leadsScope(i) {
			use := d.newUse(match)
			if d.Refused() {
				use.Refused = 1
			} else {
				use.Requests = 1
			}
			for j := i; j < len(d.Matches); j++ {
				if other := &d.Matches[j]; countsWith(match, other) {
					d.addCost(&use, other)
				}
			}
			e.Ledger.Record(use)
		}
	}
	for i := range d.Incurred {
		if match := &d.Incurred[i]; match.OnAccountTier() && !match.Shadow() {
			use := d.newUse(match)
			d.addCost(&use, match)
			e.Ledger.Record(use)
		}
	}
}

// scopeOf returns the scope that a match of an account counts in.
func scopeOf(match *descriptors.Match) string {
	if match.OnAccountTier() {
		return match.Rule.Scope
	}
	return ""
}

// The ranks of an account's matches. Only those of the highest rank that the request has are
// counted, so that one request is not billed twice.
const (
	outsideTier = iota
	onShadowTier
	onTier
)

func rankOf(match *descriptors.Match) int {
	switch {
	case !match.OnAccountTier():
		return outsideTier
	case match.Shadow():
		return onShadowTier
	}
	return onTier
}

// leadsScope reports whether match i is the first of the highest rank in its account's scope.
// A match outside the tier leads only if the account has none on the tier, in any scope.
func (d *Decision) leadsScope(i int) bool {
	match := &d.Matches[i]
	for j := range d.Matches {
		other := &d.Matches[j]
		if j == i || other.Account != match.Account {
			continue
		}
		competes := scopeOf(other) == scopeOf(match) || rankOf(match) == outsideTier
		comesFirst := rankOf(other) > rankOf(match) || rankOf(other) == rankOf(match) && j < i
		if competes && comesFirst {
			return false
		}
	}
	return true
}

// countsWith reports whether a match's cost is part of the use that another leads. A scope
// that several descriptors reach is charged for each of them.
func countsWith(leader, match *descriptors.Match) bool {
	sameScope := match.Account == leader.Account && scopeOf(match) == scopeOf(leader)
	return match == leader || sameScope && rankOf(match) == onTier
}

func (d *Decision) newUse(match *descriptors.Match) Use {
	return Use{
		Time: d.Time, Domain: d.Domain.Name, Account: match.Account, KeyID: match.KeyID,
		Scope: descriptors.ScopeID(scopeOf(match)), Tier: match.Tier,
	}
}

// addCost adds what a match cost to a use.
func (d *Decision) addCost(use *Use, match *descriptors.Match) {
	var results []ratelimit.Result
	if len(d.recorded) == len(d.Charges) {
		results = d.recorded[match.From:match.To]
	}
	cost := ledgerCost(match.Cost)
	// A refused request costs only what was already incurred, and a pool only if it was the one used.
	mustBeCharged := d.Refused() || match.Quota() && len(results) > 0
	isCharged := slices.ContainsFunc(results, func(r ratelimit.Result) bool { return r.Charged })
	switch {
	case match.CostIsReported, mustBeCharged && !isCharged:
		cost = 0
	case match.IsRefund:
		cost = -cost
	}
	use.Cost = quota.Add(use.Cost, cost)
	if rankOf(match) == onTier {
		d.addQuotas(use, match, results, cost)
	}
}

// addQuotas adds the counts of a match's quotas to a use. A paid one is added even with no
// cost, because the ledger then tells the replicas its standing.
func (d *Decision) addQuotas(use *Use, match *descriptors.Match, results []ratelimit.Result, cost int64) {
	for i := range results {
		charge, result := &d.Charges[match.From+i], &results[i]
		if charge.AlreadyCounted || !descriptors.IsQuota(charge.Limit) {
			continue
		}
		item := QuotaCost{Key: charge.Key, Window: charge.Limit.Window, Terms: d.termsOf(charge), At: result.At, Degraded: result.Degraded}
		if result.Charged {
			item.Cost, item.IsFirst = cost, result.Used == charge.Cost
		}
		if result.Charged || item.Terms.Paid {
			use.quotas.add(item)
		}
	}
}

// termsOf returns the terms of a charge's count: those of its paid quota, if it has one.
func (d *Decision) termsOf(charge *ratelimit.Charge) quota.Terms {
	for i := range d.paid {
		if d.Charges[d.paid[i].index].Key == charge.Key {
			return d.paid[i].Terms
		}
	}
	return quota.Terms{Size: int64(charge.Limit.Size)}
}
