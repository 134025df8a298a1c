package step

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

// Older is a usage that is to be merged into another, which has taken its place.
type Older model.Usage

// Used returns the count of the fixed window that a charge has at now.
func (o Older) Used(c *model.Charge, now model.Time) int64 {
	return int64(decodeCount(model.Usage(o)).advance(c, now).used)
}

// Merge returns a usage in which each charge's level is the higher of the older one and the
// present one, and when it expires. It is empty if the present usage has all that already.
// The charges are those of one usage, which is not a quota's.
func (o Older) Merge(present model.Usage, charges []model.Charge, now model.Time) (_ model.Usage, expiry model.Time) {
	first := &charges[0]
	merged, stored := &State{Usage: model.Usage(o)}, &State{Usage: present}
	merged.Prepare(first, now)
	stored.Prepare(first, now)
	isHigher := false
	for i := range charges {
		c := &charges[i]
		lacking := stored.Level(c, now) - merged.Level(c, now)
		isHigher = isHigher || lacking < 0
		if lacking > 0 {
			merged.Add(c, lacking, now)
		}
	}
	if !isHigher {
		return "", 0
	}
	merged.Encode(&first.Limit)
	return merged.Usage, merged.expiry(first)
}
