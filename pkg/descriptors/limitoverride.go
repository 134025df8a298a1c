package descriptors

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// LimitOverride is a live edit of the limits that have one name in a domain's
// rules, outside its tiers. It holds only some of their figures, and the rest
// follows later versions of the rules.
//
// For example, a rule has a capacity of 100 and a rate of 10, and the override holds
// a capacity of 5. If the rule then says 200 and 20, the limit has 5 and 20.
type LimitOverride struct {
	// Edited is the whole limit as the override made it, with its name. All of its
	// figures hold in a rule whose limit is of another kind, such as a window for a bucket.
	Edited *Limit
	// Figures names those that the override holds: size, rate, algorithm, max_delay or lease.
	Figures []string
	// Until is when it ends. The rules only show that time: [Live] must act on it.
	Until time.Time
}

// Overridden tells of the override that made a limit.
type Overridden struct {
	// InRules is the limit that it stands in for.
	InRules *Limit
	Until   time.Time
}

// figure is a part of a limit that an override holds or leaves to the rules as a whole.
type figure struct {
	name string
	// keys are those of a limit that set the figure.
	keys []string
	copy func(to, from *ratelimit.Limit)
}

var figures = []figure{
	// A count goes with its period, or 200 a day could become 200 a month.
	{"size", append([]string{"capacity", "concurrent"}, spec.WindowKeys...), func(to, from *ratelimit.Limit) {
		to.Size, to.Window = from.Size, from.Window
	}},
	{"rate", []string{"refill_rate", "leak_rate"}, func(to, from *ratelimit.Limit) { to.PerSecond = from.PerSecond }},
	{"algorithm", []string{"algorithm", "refill_rate", "leak_rate"}, func(to, from *ratelimit.Limit) { to.Algorithm = from.Algorithm }},
	{"max_delay", []string{"max_delay"}, func(to, from *ratelimit.Limit) { to.MaxDelay = from.MaxDelay }},
	{"lease", []string{"lease"}, func(to, from *ratelimit.Limit) { to.Lease = from.Lease }},
}

// Over returns the spec of a rule's limit as it is under the override.
func (o *LimitOverride) Over(inRules *Limit) spec.Limit {
	merged := *inRules
	if sameFamily(o.Edited, inRules) {
		for _, f := range figures {
			if slices.Contains(o.Figures, f.name) {
				f.copy(&merged.Limit, &o.Edited.Limit)
			}
		}
	} else {
		merged.Limit, merged.Unlimited = o.Edited.Limit, o.Edited.Unlimited
		merged.overdraftGiven = merged.overdraftGiven && merged.countsCosts()
	}
	return merged.spec()
}

// LimitOverrides are the overrides that hold in a domain at one time.
type LimitOverrides struct {
	all []*LimitOverride
	// recent caches what they make of the latest rules, so that a request need not merge.
	// There are two because requests meet both versions of the rules during a reload.
	recent atomic.Pointer[[2]overriddenRules]
}

// overriddenRules has the limits of each rule of a domain that an override changes.
type overriddenRules struct {
	domain *Domain
	limits map[*Rule][]*Limit
}

// NewLimitOverrides takes overrides of different names, which must not change afterwards.
func NewLimitOverrides(all []*LimitOverride) *LimitOverrides { return &LimitOverrides{all: all} }

// LimitsOf returns the limits in force for one of a domain's rules. o may be nil.
// Only the first call with a new version of the domain allocates.
func (o *LimitOverrides) LimitsOf(domain *Domain, rule *Rule) []*Limit {
	if o == nil {
		return rule.Limits
	}
	if limits := o.applyTo(domain)[rule]; limits != nil {
		return limits
	}
	return rule.Limits
}

func (o *LimitOverrides) applyTo(domain *Domain) map[*Rule][]*Limit {
	var recent [2]overriddenRules
	if stored := o.recent.Load(); stored != nil {
		recent = *stored
	}
	for _, known := range recent {
		if known.domain == domain {
			return known.limits
		}
	}
	limits := map[*Rule][]*Limit{}
	for _, override := range o.all {
		for _, named := range domain.LimitsNamed(override.Edited.Name) {
			limits[named.Rule] = o.merge(named.Rule.Limits)
		}
	}
	o.recent.Store(&[2]overriddenRules{{domain, limits}, recent[0]})
	return limits
}

// merge returns a rule's limits under the overrides. It builds them as an edit
// of the rule would, so each keeps the usage that such an edit keeps.
func (o *LimitOverrides) merge(inRules []*Limit) []*Limit {
	specs := Specs(inRules)
	overridden := make([]*Overridden, len(inRules))
	for i, l := range inRules {
		at := slices.IndexFunc(o.all, func(override *LimitOverride) bool { return override.Edited.Name == l.Name })
		if at >= 0 {
			specs[i] = o.all[at].Over(l)
			overridden[i] = &Overridden{InRules: l, Until: o.all[at].Until}
		}
	}
	limits, err := buildRuleLimits(specs)
	if err != nil {
		return inRules // each figure is valid by itself, so this is only a safeguard
	}
	for i, l := range limits {
		l.Overridden = overridden[i]
	}
	return limits
}

// buildRuleLimits is [BuildLimits] for the limits of a rule.
func buildRuleLimits(specs []spec.Limit, found ...spec.Problem) ([]*Limit, error) {
	b := newLimitBuilder(&checker{Problems: slices.Clone(found)})
	limits := b.limits(specs, spec.Position{}, ofRule)
	return limits, b.WithoutPositions()
}
