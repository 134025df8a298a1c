package engine

import (
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Exhausted is the last thing that a quota had to give, when it refuses a request.
type Exhausted string

// The things that can run out.
const (
	Quota      Exhausted = "quota"
	Credit     Exhausted = "credit"
	OverageCap Exhausted = "overage_cap"
)

// paidCharge is a decision's charge of a quota that has credit or overage.
type paidCharge struct {
	// index is that of the charge in the plan.
	index int
	quota.Allowance
}

// extendPaidQuotas gives the charges of paid quotas the size that includes credit and
// overage. A client with no account gets neither, since nobody could be billed.
func (e *Engine) extendPaidQuotas(d *Decision) {
	for i := range d.Matches {
		match := &d.Matches[i]
		for charge := match.From; charge < match.To; charge++ {
			if !d.Limits[charge].IsPaid() || !match.OnAccountTier() || match.Shadow() {
				continue
			}
			allowance := e.allowance(d.Domain.Name, match.Account, d.Limits[charge], &d.Charges[charge])
			allowance.Extend(&d.Charges[charge])
			shareCarry(d.Charges[match.From:match.To], &d.Charges[charge])
			d.paid = append(d.paid, paidCharge{charge, allowance})
		}
	}
}

// allowance returns what a paid quota allows an account.
func (e *Engine) allowance(domain, account string, l *descriptors.Limit, charge *ratelimit.Charge) quota.Allowance {
	var standing quota.Standing
	if e.Ledger != nil {
		standing = e.Ledger.Standing(domain, account, descriptors.ScopeID(l.Scope))
	}
	return standing.Allowance(charge, quota.TermsOf(l, account, e.liveIn(domain)))
}

// keepPrevious is a carry that adds nothing. It only has the store keep the window before.
var keepPrevious = &ratelimit.Carry{}

// shareCarry has the other charges of a paid quota's count keep what its carry needs,
// since any of them may be the first to write in a new window.
func shareCarry(charges []ratelimit.Charge, paid *ratelimit.Charge) {
	if paid.Carry == nil {
		return
	}
	for i := range charges {
		if charges[i].Key == paid.Key && charges[i].Carry == nil {
			charges[i].Carry = keepPrevious
		}
	}
}

// paidAt returns the paid charge with an index, or nil.
func (d *Decision) paidAt(index int) *paidCharge {
	for i := range d.paid {
		if d.paid[i].index == index {
			return &d.paid[i]
		}
	}
	return nil
}

// endHopelessWaits takes the wait from each paid quota that its next window would refuse as well,
// as that of a prepaid plan with no credit left would.
func (d *Decision) endHopelessWaits() {
	for i := range d.paid {
		paid := &d.paid[i]
		charge, result := &d.Charges[paid.index], &d.Results[paid.index]
		needed := max(1, charge.Cost)
		if charge.Reserve {
			needed = 1
		}
		// A replica without the shared store has only its share, and the others may have room.
		if !result.Fits() && !result.Degraded && !paid.NextWindowAdmits(needed, result.Remaining) {
			result.RetryAfter = ratelimit.Never
		}
	}
}

// exhaustedBy returns what has run out, if a charge that refused the request is that of a tier's quota.
func (d *Decision) exhaustedBy(match *descriptors.Match, charge int) Exhausted {
	l, paid := d.Limits[charge], d.paidAt(charge)
	switch {
	case match.Tier == "" || !descriptors.IsQuota(l.Limit):
		return ""
	case paid == nil:
		return Quota
	case l.MaxOverage > 0:
		return OverageCap
	case paid.Granted > 0 || l.Size == 0:
		return Credit
	}
	return Quota
}
