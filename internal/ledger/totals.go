package ledger

import (
	"bytes"
	"encoding/gob"
	"maps"
	"slices"

	"github.com/klauspost/compress/snappy"

	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// A batch is a list of totals, in Go's gob encoding and then compressed. Replicas of different
// releases read each other's batches, so the exported fields in this file are a stored format.

// totalKey says whose usage a total is, and of which hour.
type totalKey struct {
	Domain, Account, Scope, KeyID string
	Hour                          ratelimit.Time
}

// Sums are the three figures that the ledger keeps of any span of time.
type Sums struct {
	Requests int64 `json:"requests" doc:"The requests that were admitted."`
	Refused  int64 `json:"refused"`
	Cost     int64 `json:"cost" doc:"Less what was refunded."`
}

func (s *Sums) add(other Sums) {
	s.Requests += other.Requests
	s.Refused += other.Refused
	s.Cost = quota.Add(s.Cost, other.Cost)
}

// total is what one key has used in one scope and hour, since the last append.
type total struct {
	Key totalKey
	// Tier is that of the latest use, which came at TierAt.
	Tier   string
	TierAt ratelimit.Time
	Sums   Sums
	// Quotas has an item for each count, and another for each change of its terms.
	Quotas []quotaTotal
}

// quotaTotal is what a total added to one count, on one day of the store's clock and under the same terms.
type quotaTotal struct {
	Key    string
	Window ratelimit.Window
	Terms  quota.Terms
	// First and Last are the store's times of the first cost and the last.
	First, Last ratelimit.Time
	// Cost less Returned, the refunds, is to be split into included, credit and overage.
	Cost, Returned int64
	// Added is the cost that the store is known to have got.
	Added int64

	// owed is cost that the store has yet to get from this replica's backlog.
	owed int64
	// isFirst is set if one of the costs found no count in the store.
	isFirst bool
}

// noteTier keeps the tier of a use, unless it has none or the total has a later one.
func (t *total) noteTier(tier string, at ratelimit.Time) {
	if tier != "" && at >= t.TierAt {
		t.Tier, t.TierAt = tier, at
	}
}

// onlyRefunds reports whether the item has refunds and no cost.
func (q *quotaTotal) onlyRefunds() bool { return q.Cost == 0 && q.Returned > 0 }

// hasCost reports whether the item has a cost to split or to count. That of a refused request has none.
func (q *quotaTotal) hasCost() bool { return q.Cost > 0 || q.Added > 0 || q.owed > 0 }

// addQuota adds an item to the one that it belongs to, or else to the list.
func (t *total) addQuota(item *quotaTotal) {
	for i := range t.Quotas {
		q := &t.Quotas[i]
		sameCount := q.Key == item.Key && q.Window == item.Window && q.First/day == item.First/day
		if sameCount && q.Terms == item.Terms {
			q.add(item)
			return
		}
	}
	t.Quotas = append(t.Quotas, *item)
}

func (q *quotaTotal) add(item *quotaTotal) {
	// The times say whether the costs came before a reset or a change of terms. So a refusal
	// must not move them, and nor must a refund, which has the time of its request.
	switch {
	case !item.hasCost():
	case !q.hasCost():
		q.First, q.Last = item.First, item.Last
	default:
		q.First, q.Last = min(q.First, item.First), max(q.Last, item.Last)
	}
	q.Cost, q.Returned = quota.Add(q.Cost, item.Cost), quota.Add(q.Returned, item.Returned)
	q.Added, q.owed = quota.Add(q.Added, item.Added), quota.Add(q.owed, item.owed)
	q.isFirst = q.isFirst || item.isFirst
}

// totals holds totals by their key.
type totals map[totalKey]*total

// merge adds a total, and may keep it.
func (all totals) merge(t *total) {
	sum := all[t.Key]
	if sum == nil {
		all[t.Key] = t
		return
	}
	sum.Sums.add(t.Sums)
	sum.noteTier(t.Tier, t.TierAt)
	for i := range t.Quotas {
		sum.addQuota(&t.Quotas[i])
	}
}

// encode returns the totals as a batch, or nil if there are none.
func (all totals) encode() []byte {
	if len(all) == 0 {
		return nil
	}
	const usualBytes = 160
	buffer := bytes.NewBuffer(make([]byte, 0, usualBytes*len(all)))
	list := slices.AppendSeq(make([]*total, 0, len(all)), maps.Values(all))
	_ = gob.NewEncoder(buffer).Encode(list) // these types always encode
	return snappy.Encode(nil, buffer.Bytes())
}

// mergeBatch adds the totals of a batch.
func (all totals) mergeBatch(batch []byte) error {
	plain, err := snappy.Decode(nil, batch)
	if err != nil {
		return err
	}
	var list []total
	if err := gob.NewDecoder(bytes.NewReader(plain)).Decode(&list); err != nil {
		return err
	}
	for i := range list {
		all.merge(&list[i])
	}
	return nil
}
