package receipt

import (
	"net/http"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Settlement is what a report made of one scope's cost. It shares no memory with the report.
type Settlement struct {
	// Account is "" for a client that has none, and Scope for limits that name none.
	Account, KeyID, Scope string
	// Cost is what the request cost in the end.
	Cost uint64
	// CountedBefore is the Cost of an earlier settlement that this one replaces: a reserve that
	// was kept because the status came before the cost. Whoever adds up costs takes it off.
	CountedBefore uint64
	// Reported is set if the scope has cost: reported. Otherwise Cost was known on admission.
	Reported bool
	// KeptReserve is set if the request ended with no cost, so that Cost is its reserve.
	KeptReserve bool
	// Refunded is set if the status is one of refund_on, so that the quotas do not count Cost.
	Refunded bool
	// Shadow is set if the limits only count.
	Shadow bool
	// Quotas are the counts that the cost goes to.
	Quotas []Quota
}

// Quota is the count of a quota that a request was charged to.
type Quota struct {
	Key   string
	Limit ratelimit.Limit
	// ChargedAt is the store's time of the admission.
	ChargedAt ratelimit.Time
}

// Outcome is what a report comes to.
type Outcome struct {
	// IsNew is false if all that the report says has been settled before. The rest is then empty.
	IsNew bool
	// Charges carry out the report, and Settlements say what they do to each scope's cost.
	Charges     []ratelimit.Charge
	Settlements []Settlement
}

// Settle works out a report. marks has a result for each of the claims' charges, or is nil if no store could tell.
func (r *Receipt) Settle(report *Report, claims Claims, marks []ratelimit.Result) (outcome Outcome) {
	settledBefore := claims.settledBefore(1+len(r.parts), marks)
	endedBefore := settledBefore[endClaim]
	endsNow := report.Ended && !endedBefore
	outcome.IsNew = endsNow
	for i := range r.parts {
		p := &r.parts[i]
		if endsNow {
			outcome.Charges = p.appendReleases(outcome.Charges)
		}
		_, hasCost := report.costIn(p.scope)
		bringsNews := endsNow || p.reported && hasCost
		s := p.settlement(report)
		changesCost := s.Reported || s.Refunded
		if !bringsNews || !changesCost || settledBefore[i+1] {
			continue
		}
		if endedBefore {
			s.CountedBefore = p.cost
		}
		outcome.IsNew = true
		outcome.Charges = p.appendCosts(outcome.Charges, &s)
		outcome.tell(p, s)
	}
	return outcome
}

// tell adds a part's settlement. A key's limits count the same cost as its account's, whose
// part comes before, so only their quotas are added.
func (o *Outcome) tell(p *part, s Settlement) {
	if !p.ofKey {
		o.Settlements = append(o.Settlements, s)
	}
	if len(o.Settlements) == 0 || p.shadow {
		return
	}
	last := &o.Settlements[len(o.Settlements)-1]
	for i := range p.items {
		if it := &p.items[i]; descriptors.IsQuota(it.limit) {
			last.Quotas = append(last.Quotas, Quota{Key: p.storeKey(it), Limit: it.limit, ChargedAt: it.at})
		}
	}
}

// storeKey returns the key of an item's usage.
func (p *part) storeKey(it *item) string {
	if p.ofKey {
		return p.owner.Key(it.limit, p.scope, p.keyID, p.shadow)
	}
	return p.owner.Key(it.limit, p.scope, "", p.shadow)
}

func (p *part) settlement(report *Report) Settlement {
	s := Settlement{
		Account: p.account, KeyID: p.keyID, Scope: p.scope, Cost: p.cost, Reported: p.reported,
		Refunded: p.refundOn.Has(report.Status), Shadow: p.shadow,
	}
	cost, hasCost := report.costIn(p.scope)
	switch {
	case !p.reported:
	case hasCost:
		s.Cost = cost
	case report.Status >= http.StatusBadRequest:
		s.Cost = 0
	default:
		s.KeptReserve = true
	}
	return s
}

// appendReleases appends the charges that give back the part's leases.
func (p *part) appendReleases(charges []ratelimit.Charge) []ratelimit.Charge {
	for i := range p.items {
		if it := &p.items[i]; it.limit.Algorithm == ratelimit.Concurrent {
			charges = append(charges, p.undo(it, 1))
		}
	}
	return charges
}

// appendCosts appends the charges that bring each bucket and window from what it took to what it is owed.
func (p *part) appendCosts(charges []ratelimit.Charge, s *Settlement) []ratelimit.Charge {
	for i := range p.items {
		it := &p.items[i]
		taken := s.CountedBefore // a kept reserve is charged even to a shadow limit that had no room for it
		if it.charged {
			taken = p.cost
		}
		owed := s.Cost
		if s.Refunded && descriptors.IsQuota(it.limit) {
			owed = 0
		}
		switch {
		case it.limit.Algorithm == ratelimit.Concurrent:
		case owed > taken:
			more := p.charge(it, owed-taken)
			more.Overdraft = ratelimit.AlwaysOverdraw
			charges = append(charges, more)
		case owed < taken:
			charges = append(charges, p.undo(it, taken-owed))
		}
	}
	return charges
}

func (p *part) charge(it *item, cost uint64) ratelimit.Charge {
	c := ratelimit.Charge{
		Key: p.storeKey(it), Limit: it.limit, Cost: cost,
		// Nothing can refuse a report, and this keeps a store from treating it as refused.
		Shadow: true, Protected: p.protected,
	}
	if it.limit.IsBucket() {
		c.Group, c.Place = p.buckets, it.place
	}
	return c
}

// undo gives back some of an item's cost, to the period that it was charged to.
func (p *part) undo(it *item, cost uint64) ratelimit.Charge {
	return p.charge(it, cost).Undo(ratelimit.Result{At: it.at, Level: it.level, Degraded: it.degraded})
}
