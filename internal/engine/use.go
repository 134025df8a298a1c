package engine

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/prices"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Ledger keeps what accounts have used. It is asked on the way of a request, so it must not block.
type Ledger interface {
	// Record must not keep the use's Quotas.
	Record(Use)
	// Keeper returns the keeper of an owner's quotas that have a window of this length.
	Keeper(owner descriptors.QuotaOwner, window ratelimit.Window) ratelimit.Keeper
}

// Use tells of what one request or report used in one scope of an account.
type Use struct {
	// Time is when it counts, by the engine's clock. For a refund, that is when its request was admitted.
	Time time.Time
	// Scope is a [descriptors.ScopeID].
	Domain, Account, KeyID, Scope, Tier string
	// Requests is 1 for a request that went ahead, and Refused for one that did not. A report has neither.
	Requests, Refused int64
	// Cost is negative for a refund.
	Cost int64
	// Model is the request's, if the rules know it. Quantities are what Cost was worked out from, and are negative where it is given back.
	Model      string
	Quantities prices.Quantities

	// UncheckedRefund is a cost that a call gave back where no quota could tell whether so much was ever used.
	UncheckedRefund int64
	// Quotas says what became of each quota.
	Quotas []QuotaUse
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

// recordUses tells the ledger of each bill. A request that was cancelled
// does not count, and costs only what was already incurred.
func (e *Engine) recordUses(d *Decision) {
	if e.Ledger == nil {
		return
	}
	for i := range d.Bills {
		bill := &d.Bills[i]
		use := Use{
			Time: d.Time, Domain: d.Domain.Name, Account: bill.Account, KeyID: bill.KeyID,
			Scope: bill.Scope, Tier: bill.Tier, Model: bill.Model, Quotas: d.buffers.quotas[:0],
		}
		switch {
		case d.Cancelled, bill.IsIncurred:
		case d.Refused():
			use.Refused = 1
		default:
			use.Requests = 1
		}
		for _, match := range bill.Matches {
			d.addCost(&use, match, bill.OnTier)
		}
		d.buffers.quotas = use.Quotas
		if !use.isEmpty() {
			e.record(use)
		}
	}
}

// record tells the ledger of a use. The ledger keeps the counts of budgets as those of a key, so they go in a use of their own.
// It overwrites the use's Quotas.
func (e *Engine) record(use Use) {
	all := use.Quotas
	use.Quotas = all[:0]
	var budgets []QuotaUse
	for _, quota := range all {
		if quota.isBudget {
			budgets = append(budgets, quota)
		} else {
			use.Quotas = append(use.Quotas, quota)
		}
	}
	e.Ledger.Record(use)
	if len(budgets) > 0 {
		e.Ledger.Record(Use{Time: use.Time, Domain: use.Domain, Account: use.Account, KeyID: descriptors.BudgetID, Scope: use.Scope, Tier: use.Tier, Quotas: budgets})
	}
}

func (u *Use) isEmpty() bool {
	hasRequest := u.Requests+u.Refused > 0
	hasCost := u.Cost != 0 || u.UncheckedRefund != 0
	return !hasRequest && !hasCost && len(u.Quotas) == 0
}

// addCost adds what a match cost to a use. If withQuotas is set, it also adds what became of its quotas.
func (d *Decision) addCost(use *Use, match *descriptors.Match, withQuotas bool) {
	// returned is the most that a quota which the bill follows has given back.
	var returned int64
	isCharged, followsQuota := false, false
	for i := range match.Checks {
		check := &match.Checks[i]
		isCharged = isCharged || check.IsCharged()
		if !withQuotas || check.Result.Quota == nil {
			continue
		}
		use.Quotas = append(use.Quotas, d.quotaUse(check))
		if check.IsBilled() {
			returned, followsQuota = max(returned, check.Result.Quota.Returned.Total()), true
		}
	}

	// A request that did not go ahead costs only what was already incurred, and a pool only if it was the one used.
	wentAhead := !d.Refused() && !d.Cancelled
	isPool := match.IsPool() && len(match.Checks) > 0
	isOwed := isCharged || wentAhead && !isPool
	cost := ledgerCost(match.Cost)
	switch {
	case match.CostIsReported, !isOwed:
	case !match.IsRefund:
		use.Cost += cost
	case followsQuota:
		use.Cost -= returned
	default:
		use.UncheckedRefund += cost
	}
}

// quotaUse returns what a check did to its quota, together with any undo.
func (d *Decision) quotaUse(check *descriptors.Check) QuotaUse {
	charge, quota := check.Charge, check.Result.Quota
	use := quotaUseOf(charge, check.Result, check.Holder())
	if check.Undo != nil && !check.Undo.Degraded {
		use.Entry = use.Entry.WithUndo(&check.Undo.Quota.Entry)
	}
	// A cost that the whole quota could not meet says nothing of how much is used.
	isTooLarge := !charge.Reserve && charge.Cost > quota.Allows
	use.Exhausted = quota.Exhausted && d.Refused() && !isTooLarge
	return use
}
