package descriptors

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// OwnLimits are an account's limits, each of which replaces the tier's of the
// same name. One that the tier has no match for does nothing.
type OwnLimits struct {
	limits []*Limit
	// recent saves a request from merging. An account meets few tiers at a
	// time: its own, that one's override, and the default.
	recent atomic.Pointer[[3]mergedTier]
}

type mergedTier struct{ base, merged *Tier }

// NewOwnLimits takes limits from [ParseLimits].
func NewOwnLimits(limits []*Limit) *OwnLimits { return &OwnLimits{limits: limits} }

// Check returns an error unless each limit replaces one of the tier's.
func (o *OwnLimits) Check(tier *Tier) error {
	var names []string
	for _, l := range tier.Limits {
		if l.Name != "" {
			names = append(names, l.Name)
		}
	}
	switch i := slices.Index(o.places(tier), -1); {
	case i < 0:
		return nil
	case len(names) == 0:
		return errors.New("the tier's limits have no names, so leave the name out, and give at most as many as it has in that scope")
	default:
		return errors.New("each needs the name of the tier's limit that it replaces" + suggest.Hint(o.limits[i].Name, names))
	}
}

// places returns which of the tier's limits each one replaces, or -1. Those
// with no name pair up in order within their scope.
func (o *OwnLimits) places(tier *Tier) []int {
	places := make([]int, len(o.limits))
	for i, own := range o.limits {
		places[i] = -1
		for place, l := range tier.Limits {
			if l.Name == own.Name && (l.Name != "" || l.Scope == own.Scope) && !slices.Contains(places[:i], place) {
				places[i] = place
				break
			}
		}
	}
	return places
}

// over returns the tier as it is for this account.
func (o *OwnLimits) over(tier *Tier) *Tier {
	if o == nil {
		return tier
	}
	var recent [3]mergedTier
	if stored := o.recent.Load(); stored != nil {
		recent = *stored
	}
	for _, known := range recent {
		if known.base == tier {
			return known.merged
		}
	}
	merged := o.merge(tier)
	o.recent.Store(&[3]mergedTier{{tier, merged}, recent[0], recent[1]})
	return merged
}

// merge returns the tier with each own limit in the place of the one that it replaces.
func (o *OwnLimits) merge(tier *Tier) *Tier {
	limits := slices.Clone(tier.Limits)
	for i, place := range o.places(tier) {
		if place < 0 {
			continue
		}
		own, base := *o.limits[i], tier.Limits[place]
		own.Scope, own.format1Name = base.Scope, base.format1Name
		if own.Replaces == nil {
			own.Replaces = base.Replaces
		}
		if !own.overdraftGiven {
			own.Overdraft = base.Overdraft
		}
		if !own.Unlimited && (base.Unlimited || format1Kind(&own) != format1Kind(base)) {
			nameAsInFormat1(&own, slices.Concat(limits, tier.Limits))
		}
		limits[place] = &own
	}
	merged := NewTier(tier.Name, limits)
	if tier.Unlimited() && !merged.Unlimited() {
		merged.otherScopes = tier.Limits
	}
	return merged
}
