package quota

import "github.com/tollgate-rls/tollgate/pkg/descriptors"

// Terms are what a quota allows an account at one moment.
type Terms struct {
	// Paid is set if the quota has credit or overage. Otherwise all its cost is included.
	Paid bool
	Size int64
	// Granted is all the credit that the account was ever granted in the scope. It is 0
	// for a quota that takes no credit.
	Granted int64
	// MaxOverage is the quota's, or the account's own cap if that is lower.
	MaxOverage int64
}

// TermsOf returns the terms of one of an account's quotas. The live data may be nil.
func TermsOf(l *descriptors.Limit, account string, live descriptors.LiveDomain) Terms {
	terms := Terms{Paid: l.IsPaid(), Size: int64(l.Size), MaxOverage: int64(l.MaxOverage)}
	if live == nil || !terms.Paid {
		return terms
	}
	if l.Credit {
		terms.Granted = int64(live.Granted(account, descriptors.ScopeID(l.Scope)))
	}
	if contract := live.Terms(account); contract != nil {
		if limit, isCapped := contract.OverageCaps[descriptors.ScopeID(l.Scope)]; isCapped {
			terms.MaxOverage = min(terms.MaxOverage, int64(limit))
		}
	}
	return terms
}

// Better returns the terms that have the better of each part, for the account.
func (t Terms) Better(other Terms) Terms {
	return Terms{
		Paid:       t.Paid && other.Paid,
		Size:       max(t.Size, other.Size),
		Granted:    max(t.Granted, other.Granted),
		MaxOverage: max(t.MaxOverage, other.MaxOverage),
	}
}

// MaxSum bounds every sum of costs, either way. Two of them still fit 64 bits.
const MaxSum = 1e18

// Add returns the sum of two costs, within [MaxSum].
func Add(a, b int64) int64 { return min(max(a+b, -MaxSum), MaxSum) }

// Split is a cost, by how it is met.
type Split struct{ Included, FromCredit, Overage int64 }

// Total returns the whole cost.
func (s Split) Total() int64 { return Add(Add(s.Included, s.FromCredit), s.Overage) }

// Plus returns the sum of two splits.
func (s Split) Plus(other Split) Split {
	return Split{Add(s.Included, other.Included), Add(s.FromCredit, other.FromCredit), Add(s.Overage, other.Overage)}
}

// Next returns how one more cost is met, in a window that has had s so far. spent is all the
// credit that the account has spent in the scope. A negative cost is a refund.
//
// The cost has been incurred, so what neither the size nor the credit meets is overage, even past the cap.
func (s Split) Next(cost int64, terms Terms, spent int64) Split {
	balance := max(0, terms.Granted-spent)
	switch {
	case cost < 0:
		return s.refund(-cost, terms, balance)
	case !terms.Paid:
		return Split{Included: cost}
	}
	included := min(cost, max(0, terms.Size-s.Included))
	fromCredit := min(cost-included, balance)
	return Split{included, fromCredit, cost - included - fromCredit}
}

// refund takes an amount off the step that is being spent from, and then off the
// others. It takes no step below 0.
func (s Split) refund(amount int64, terms Terms, balance int64) (back Split) {
	take := func(used int64) int64 {
		taken := min(amount, used)
		amount -= taken
		return -taken
	}
	switch {
	case !terms.Paid || s.Included < terms.Size:
		back.Included = take(s.Included)
		back.Overage = take(s.Overage)
		back.FromCredit = take(s.FromCredit)
	case balance > 0:
		back.FromCredit = take(s.FromCredit)
		back.Overage = take(s.Overage)
		back.Included = take(s.Included)
	default:
		back.Overage = take(s.Overage)
		back.FromCredit = take(s.FromCredit)
		back.Included = take(s.Included)
	}
	return back
}
