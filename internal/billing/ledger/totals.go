package ledger

import (
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// maxSum bounds every sum of costs, either way. Two of them still fit 64 bits.
const maxSum = 1e18

// addCosts returns the sum of two costs, within maxSum.
func addCosts(a, b int64) int64 { return min(max(a+b, -maxSum), maxSum) }

// totalKey says whose usage a total is, and of which hour.
type totalKey struct {
	Domain, Account, Scope, KeyID string
	Hour                          ratelimit.Time
}

// Sums are the three figures that the ledger keeps of any span of time.
type Sums struct {
	Requests int64 `json:"requests" db:"requests" doc:"The requests that were admitted."`
	Refused  int64 `json:"refused" db:"refused"`
	Cost     int64 `json:"cost" db:"cost" doc:"Less what was refunded."`
}

func (s *Sums) add(other Sums) {
	s.Requests += other.Requests
	s.Refused += other.Refused
	s.Cost = addCosts(s.Cost, other.Cost)
}

// total is what one key has used in one scope and hour, since the last append.
type total struct {
	key totalKey
	// tier is that of the latest use, which came at tierAt.
	tier   string
	tierAt ratelimit.Time
	sums   Sums
	// uncheckedRefund is as in [engine.Use]. It is not in sums.
	uncheckedRefund int64
	// quotas has an item for each window and epoch, and another for what is counted apart.
	quotas []quotaTotal
	// firstQuota backs quotas, so that a total with one allocates no list.
	firstQuota [1]quotaTotal
	// unsplit has the costs of a batch of format 2.
	unsplit []format2Quota
}

// quotaTotal is what a total added to the counts of one quota.
type quotaTotal struct {
	// ofKey is set for the key's own quota, and kind is the [ratelimit.KindOf] the window.
	ofKey bool
	kind  uint32
	ratelimit.Entry
	// apart is set for costs that the shared store surely missed.
	apart bool
	// maxOverage is the highest cap under which a cost was added.
	maxOverage int64
	// ranOut is set if a request was refused because a limit of ranOutSize was used up.
	// spentGrants is what had been granted, if a request was refused because that was spent.
	ranOut                  bool
	ranOutSize, spentGrants int64
}

// noteTier keeps the tier of a use, unless it has none or the total has a later one.
func (t *total) noteTier(tier string, at ratelimit.Time) {
	if tier != "" && at >= t.tierAt {
		t.tier, t.tierAt = tier, at
	}
}

// addQuota adds an item to the one that it belongs to, or else to the list.
func (t *total) addQuota(item *quotaTotal) {
	for i := range t.quotas {
		q := &t.quotas[i]
		isSameQuota := q.ofKey == item.ofKey && q.kind == item.kind
		if isSameQuota && q.apart == item.apart && q.Join(&item.Entry) {
			q.maxOverage, q.spentGrants = max(q.maxOverage, item.maxOverage), max(q.spentGrants, item.spentGrants)
			q.ranOut, q.ranOutSize = q.ranOut || item.ranOut, max(q.ranOutSize, item.ranOutSize)
			return
		}
	}
	if t.quotas == nil {
		t.quotas = t.firstQuota[:0]
	}
	t.quotas = append(t.quotas, *item)
}

// totals holds totals by their key.
type totals map[totalKey]*total

// merge adds a total, and may keep it.
func (all totals) merge(t *total) {
	sum := all[t.key]
	if sum == nil {
		all[t.key] = t
		return
	}
	sum.sums.add(t.sums)
	sum.uncheckedRefund = addCosts(sum.uncheckedRefund, t.uncheckedRefund)
	sum.noteTier(t.tier, t.tierAt)
	for i := range t.quotas {
		sum.addQuota(&t.quotas[i])
	}
	sum.unsplit = append(sum.unsplit, t.unsplit...)
}
