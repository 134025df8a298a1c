package receipt

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// claimLimit keeps a receipt's marks for longer than the receipt is good, by a margin for replicas' clocks.
var claimLimit = ratelimit.Limit{Algorithm: ratelimit.Once, Size: 1, Lease: MaxAge + time.Hour}

// endClaim is the index of a receipt's first number. Part i has the index i + 1.
const endClaim = 0

// Claims are the things that a report would settle: the request's end, and the cost of each
// part. Each may be settled only once.
type Claims struct {
	// Charges spend a mark for each. A claim holds if its charge is Charged.
	Charges []ratelimit.Charge
	// indexes says which of the receipt's numbers each charge is for.
	indexes []int
}

// Claims returns what a report must claim before it changes any usage.
func (r *Receipt) Claims(report *Report) (claims Claims) {
	add := func(index int) {
		number := r.number + uint64(index)
		// The marks of a run are in order, so that thousands of receipts share a key.
		key := "{" + strconv.FormatUint(r.run, 36) + "." + strconv.FormatUint(number/ratelimit.MarksPerKey, 36) + "}r"
		// Shadow lets each mark be spent whatever becomes of the others.
		mark := ratelimit.Charge{Key: key, Limit: claimLimit, Mark: uint16(number % ratelimit.MarksPerKey), Cost: 1, Shadow: true}
		claims.Charges = append(claims.Charges, mark)
		claims.indexes = append(claims.indexes, index)
	}
	if report.Ended {
		add(endClaim)
	}
	for i := range r.parts {
		if r.parts[i].replacesReserve(report) {
			add(i + 1)
		}
	}
	return claims
}

// replacesReserve reports whether the part has a reserve that the report does not simply leave
// as it is. One that it leaves is not claimed, so a cost that comes in a later call still counts.
func (p *part) replacesReserve(report *Report) bool {
	_, hasCost := report.costIn(p.scope)
	givesBack := report.Status >= http.StatusBadRequest || p.refundOn.Has(report.Status)
	return p.reported && (hasCost || givesBack)
}

// Settlement is what a report made of one scope's cost. It shares no memory with the report.
type Settlement struct {
	// Account is "" for a client that has none, and Scope for limits that name none.
	Account, Scope string
	// Cost is what the request cost in the end.
	Cost uint64
	// Reported is set if the scope has cost: reported. Otherwise Cost was known on admission.
	Reported bool
	// KeptReserve is set if the request ended with no cost, so that Cost is its reserve.
	KeptReserve bool
	// Refunded is set if the status is one of refund_on, so that the quotas do not count Cost.
	Refunded bool
	// Shadow is set if the limits only count.
	Shadow bool
}

// Settle returns the charges that carry out a report, and what they do to each scope's cost.
// held has an item for each of the claims, which says whether that one holds.
func (r *Receipt) Settle(report *Report, claims Claims, held []bool) (charges []ratelimit.Charge, settled []Settlement) {
	holds := make([]bool, 1+len(r.parts))
	for i, index := range claims.indexes {
		holds[index] = held[i]
	}
	for i := range r.parts {
		p := &r.parts[i]
		if holds[endClaim] {
			charges = p.appendReleases(charges)
		}
		isSettled := holds[endClaim]
		if p.replacesReserve(report) {
			isSettled = holds[i+1]
		}
		if s := p.settlement(report); isSettled && (s.Reported || s.Refunded) {
			charges = p.appendCosts(charges, &s)
			settled = append(settled, s)
		}
	}
	return charges, settled
}

func (p *part) settlement(report *Report) Settlement {
	s := Settlement{
		Account: p.account, Scope: p.scope, Cost: p.cost, Reported: p.reported,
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
		var taken uint64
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
		Key: p.owner.Key(it.limit, p.scope, p.shadow), Limit: it.limit, Cost: cost,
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
