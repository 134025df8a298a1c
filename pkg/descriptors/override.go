package descriptors

import (
	"slices"
	"sync/atomic"
)

// TierOverride is a live edit of a tier. It holds only what differs from its
// base, so the rest of the tier follows later versions of the rule file.
//
// For example, the base has a rate of 5 and a quota of 100, and the override a
// rate of 9 and a quota of 100. If the file then says 6 and 200, the tier has
// a rate of 9 and a quota of 200.
type TierOverride struct {
	// edited is the whole tier as the override gave it.
	edited *Tier
	// base is the file's limits when the override was made, or nil if unknown.
	base []*Limit
	// recent caches the latest results of Over, so that a request need not merge.
	// There are two because requests meet both versions of a file during a reload.
	recent atomic.Pointer[[2]appliedOverride]
}

// appliedOverride is the arguments and the result of [TierOverride.Over].
type appliedOverride struct {
	file   *Tier
	scopes []string
	merged *Tier
}

// NewTierOverride takes the whole tier as it was edited, and the limits that the
// file had at that time. With no base, all of the edited tier holds.
func NewTierOverride(edited *Tier, base []*Limit) *TierOverride {
	return &TierOverride{edited: edited, base: base}
}

// Over returns the tier in force, given the file's version of it, which may be
// nil, and the scopes that the rules use. Only the first call with a new
// version allocates.
func (o *TierOverride) Over(file *Tier, scopes []string) *Tier {
	if file == nil {
		return o.edited
	}
	var recent [2]appliedOverride
	if stored := o.recent.Load(); stored != nil {
		recent = *stored
	}
	for _, known := range recent {
		if known.file == file && slices.Equal(known.scopes, scopes) {
			return known.merged
		}
	}
	merged := o.merge(file, scopes)
	o.recent.Store(&[2]appliedOverride{{file, scopes, merged}, recent[0]})
	return merged
}

func (o *TierOverride) merge(file *Tier, scopes []string) *Tier {
	base := o.base
	if base == nil {
		base = file.Limits
	}
	// Building the result anew checks it, and gives each limit its usage.
	limits, err := BuildLimits(Specs(mergeTier(base, o.edited, file, scopes)))
	if err != nil { // together they have more limits than a tier may
		return o.edited
	}
	return NewTier(file.Name, limits)
}
