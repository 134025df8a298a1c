package descriptors

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// OwnLimits are an account's limits, each of which replaces the tier's of the
// same name. One that the tier has no match for does nothing.
type OwnLimits struct {
	limits []*Limit
	// recent caches the latest results of Over, so that a request need not merge.
	// An account meets few versions of its tier at a time: the rules' before and
	// after a reload, and an override.
	recent atomic.Pointer[[3]mergedTier]
}

// mergedTier is the argument and the result of [OwnLimits.Over].
type mergedTier struct{ base, merged *Tier }

// NewOwnLimits takes limits from [ParseLimits] or [BuildLimits].
func NewOwnLimits(limits []*Limit) *OwnLimits { return &OwnLimits{limits: limits} }

// Check returns an error unless each limit replaces one of the tier's, and no scope is left with two paid quotas.
func (o *OwnLimits) Check(tier *Tier) error {
	var names []string
	for _, l := range tier.Limits {
		if l.Name != "" {
			names = append(names, l.Name)
		}
	}
	unpaired := slices.Index(o.counterparts(tier), absent)
	switch {
	case unpaired < 0:
		return checkPaidQuotas(o.replaceIn(tier))
	case len(names) == 0:
		return errors.New("the tier's limits have no names, so leave the name out, and give at most as many as it has in that scope")
	default:
		return errors.New("each needs the name of the tier's limit that it replaces" + suggest.Hint(o.limits[unpaired].Name, names))
	}
}

// counterparts returns, for each own limit, the index of the tier's limit that it
// replaces, or absent. Limits with no name pair up in order within their scope.
func (o *OwnLimits) counterparts(tier *Tier) []int {
	indexes := slices.Repeat([]int{absent}, len(o.limits))
	for i, own := range o.limits {
		for inTier, l := range tier.Limits {
			sameName := own.Name != "" && own.Name == l.Name
			corresponds := sameName || unnamedInOneScope(own, l)
			if corresponds && !slices.Contains(indexes, inTier) {
				indexes[i] = inTier
				break
			}
		}
	}
	return indexes
}

// Over returns the tier as it is for this account. With no own limits, o is nil and that is the tier itself.
func (o *OwnLimits) Over(tier *Tier) *Tier {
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

// merge is Over without the cache.
func (o *OwnLimits) merge(tier *Tier) *Tier {
	limits := o.replaceIn(tier)
	// The tier may have got a paid quota since the own limits were checked.
	keepOnePaidQuota(limits, o.limits)
	merged := NewTier(tier.Name, limits)
	if tier.Unlimited() && !merged.Unlimited() {
		merged.otherScopes = tier.Limits
	}
	return merged
}

// replaceIn returns a tier's limits, with each own limit in the place of the one that it replaces.
func (o *OwnLimits) replaceIn(tier *Tier) []*Limit {
	limits := slices.Clone(tier.Limits)
	for i, inTier := range o.counterparts(tier) {
		if inTier == absent {
			continue
		}
		own, base := *o.limits[i], tier.Limits[inTier]
		own.Own = true
		own.Scope, own.format1Name = base.Scope, base.format1Name
		if own.Replaces == nil {
			own.Replaces = base.Replaces
		}
		if !own.overdraftGiven && own.Algorithm != ratelimit.Concurrent {
			own.Overdraft = base.Overdraft
		}
		own.inheritQuotaKeys(base)
		if needsOwnFormat1Name(&own, base) {
			nameAsInFormat1(&own, slices.Concat(limits, tier.Limits))
		}
		limits[inTier] = &own
	}
	return limits
}
