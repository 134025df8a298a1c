package receipt

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// claimLimit keeps a receipt's marks for longer than the receipt is good, by a margin for replicas' clocks.
var claimLimit = ratelimit.Limit{Algorithm: ratelimit.Once, Size: 1, Lease: MaxAge + time.Hour}

// endClaim is the index of a receipt's first number. Part i has the index i + 1.
const endClaim = 0

// Claims are the things that a report would settle: the request's end, and the cost of each
// part. Each may be settled only once.
type Claims struct {
	// Charges spend a mark for each. If the status and a cost come in different calls, each
	// call also reads the other's mark, with a charge of no cost.
	Charges []ratelimit.Charge
	// indexes says which of the receipt's numbers each charge is for.
	indexes []int
}

// Claims returns what a report must claim before it changes any usage. It has no
// charges if the report says nothing that the receipt waits for.
func (r *Receipt) Claims(report *Report) (claims Claims) {
	const read, spend = 0, 1
	add := func(index int, cost uint64) {
		number := r.number + uint64(index)
		// The marks of a run are in order, so that thousands of receipts share a key.
		key := "{" + strconv.FormatUint(r.run, 36) + "." + strconv.FormatUint(number/ratelimit.MarksPerKey, 36) + "}r"
		// Shadow lets each mark be spent whatever becomes of the others.
		mark := ratelimit.Charge{Key: key, Limit: claimLimit, Mark: uint16(number % ratelimit.MarksPerKey), Cost: cost, Shadow: true}
		claims.Charges = append(claims.Charges, mark)
		claims.indexes = append(claims.indexes, index)
	}
	for i := range r.parts {
		p := &r.parts[i]
		if p.replacesReserve(report) {
			add(i+1, spend)
		} else if p.reported && report.Ended {
			add(i+1, read)
		}
	}
	if report.Ended {
		add(endClaim, spend)
	} else if len(claims.Charges) > 0 {
		add(endClaim, read)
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

// settledBefore returns, for each of a receipt's numbers, whether an earlier call has spent its mark.
// With no results, none has: Envoy sends each report only once.
func (c Claims) settledBefore(numbers int, results []ratelimit.Result) []bool {
	settled := make([]bool, numbers)
	for i := range results {
		settled[c.indexes[i]] = !results[i].Fits()
	}
	return settled
}
