package engine

import (
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Ledger keeps what accounts have used. It is asked on the way of a request, so it must not block.
type Ledger interface {
	Record(Use)
	// Keeper returns the keeper of an owner's quotas that have a window of this length.
	Keeper(owner descriptors.QuotaOwner, window ratelimit.Window) ratelimit.Keeper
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

	// UncheckedRefund is a cost that a call gave back where no quota could tell whether so much was ever used.
	UncheckedRefund int64

	quotas shortList[QuotaUse]
}

// Quotas returns what became of each quota. The caller must not change them.
func (u *Use) Quotas() []QuotaUse { return u.quotas.items() }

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
// One that was cancelled is no request, and costs only what was already incurred.
func (e *Engine) recordUses(d *Decision) {
	if e.Ledger == nil || d.IsView {
		return
	}
	for i := range d.Matches {
		if match := &d.Matches[i]; match.Account != "" && d.leadsScope(i) {
			use := d.newUse(match)
			switch {
			case d.Cancelled:
			case d.Refused():
				use.Refused = 1
			default:
				use.Requests = 1
			}
			for j := i; j < len(d.Matches); j++ {
				if other := &d.Matches[j]; countsWith(match, other) {
					d.addCost(&use, other)
				}
			}
			if !d.Cancelled || use.Cost != 0 || use.UncheckedRefund != 0 || len(use.Quotas()) > 0 {
				e.Ledger.Record(use)
			}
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
	mustBeCharged := d.Refused() || d.Cancelled || match.IsPool() && len(results) > 0
	isCharged := slices.ContainsFunc(results, func(r ratelimit.Result) bool { return r.Charged })
	returned, hasQuota := d.addQuotas(use, match, results)
	switch {
	case match.CostIsReported, mustBeCharged && !isCharged:
	case !match.IsRefund:
		use.Cost += cost
	case hasQuota:
		use.Cost -= returned
	default:
		use.UncheckedRefund += cost
	}
}

// addQuotas adds what became of a match's quotas to a use. It returns the most that a quota
// which the bill follows gave back, and whether there is any such.
func (d *Decision) addQuotas(use *Use, match *descriptors.Match, results []ratelimit.Result) (returned int64, hasQuota bool) {
	for i := range results {
		charge, result, ofKey := &d.Charges[match.From+i], &results[i], d.Limits[match.From+i].OfKey
		if result.Quota == nil || rankOf(match) != onTier {
			continue
		}
		item := quotaUseOf(charge, result, ofKey)
		// A cost that the whole quota could not meet says nothing of how much is used.
		isTooLarge := !charge.Reserve && charge.Cost > result.Quota.Allows
		item.Exhausted = result.Quota.Exhausted && d.Refused() && !isTooLarge
		use.quotas.add(item)
		if match.IsBilledBy(d.Limits[match.From+i]) {
			returned, hasQuota = max(returned, result.Quota.Returned.Total()), true
		}
	}
	return returned, hasQuota
}
