package descriptors

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/internal/document"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// NamedLimit is a limit that has a name, in the rule that it belongs to.
type NamedLimit struct {
	Rule  *Rule
	Limit *Limit
}

// LimitNames returns the names of the limits outside tiers, sorted.
func (d *Domain) LimitNames() []string { return slices.Sorted(maps.Keys(d.namedLimits)) }

// LimitsNamed returns the limits outside tiers that have a name, in the order written.
func (d *Domain) LimitsNamed(name string) []NamedLimit { return d.namedLimits[name] }

// indexLimits lets the domain find a rule's limits by their names.
func (d *Domain) indexLimits(rule *Rule) {
	for _, l := range rule.Limits {
		if l.Name == "" {
			continue
		}
		if d.namedLimits == nil {
			d.namedLimits = map[string][]NamedLimit{}
		}
		d.namedLimits[l.Name] = append(d.namedLimits[l.Name], NamedLimit{rule, l})
	}
}

// ParseLimitOverride reads an edit of limits that have one name, of which there must be at
// least one. The JSON has the keys to change, such as {"capacity": 5}, or a whole limit.
// The override holds those that differ from any of the limits. Its Until is not set.
func ParseLimitOverride(json []byte, namesakes []NamedLimit) (*LimitOverride, error) {
	root, err := document.ParseJSON(json)
	if err != nil || root.Kind() != document.Map || len(root.Fields()) == 0 {
		return nil, errors.New(`give the keys to change, such as {"capacity": 5} or {"requests_per_unit": 100}`)
	}
	var reader document.Reader
	given := reader.Limits(root, document.InRuleLimit)[0]

	override := &LimitOverride{}
	changesKind := false
	for _, named := range namesakes {
		edited, err := editLimit(named.Limit, given, reader.Problems)
		if err != nil {
			return nil, err
		}
		override.Edited = cmp.Or(override.Edited, edited)
		setsCount := given.Has("requests_per_unit")
		setsPeriod := given.Has("unit") || given.Has("unit_multiplier")
		switch {
		case (setsCount || setsPeriod) && edited.Window != override.Edited.Window:
			return nil, errors.New("the limits of that name have different periods; give the unit too")
		case setsPeriod && edited.Size != override.Edited.Size:
			return nil, errors.New("the limits of that name have different counts; give requests_per_unit too")
		}
		changesKind = changesKind || !sameFamily(edited, named.Limit)
		override.holdDifferences(given, edited, named.Limit)
	}
	if len(override.Figures) == 0 && !changesKind {
		return nil, errors.New("it is the same as in the rules; to go back to them, remove the override")
	}
	slices.Sort(override.Figures)
	override.Figures = slices.Compact(override.Figures)
	return override, nil
}

// holdDifferences adds the figures that were given, and in which the edited limit differs from the rule's.
func (o *LimitOverride) holdDifferences(given spec.Limit, edited, inRules *Limit) {
	for _, f := range figures {
		changed := inRules.Limit
		f.copy(&changed, &edited.Limit)
		differs := changed != inRules.Limit || !sameFamily(edited, inRules)
		if differs && slices.ContainsFunc(f.keys, given.Has) {
			o.Figures = append(o.Figures, f.name)
		}
	}
}

// editLimit returns a limit with only the name and the figures that a rule's has after an edit.
func editLimit(inRules *Limit, given spec.Limit, found []spec.Problem) (*Limit, error) {
	old := inRules.spec()
	renames := given.Name != "" && given.Name != old.Name
	changesReplaces := given.Replaces != nil && !sameReplaces(&Limit{Replaces: given.Replaces}, inRules)
	changesOverdraft := given.Overdraft != nil && (old.Overdraft == nil || *given.Overdraft != *old.Overdraft)
	if renames || changesReplaces || changesOverdraft {
		return nil, errors.New("an override changes how much a limit allows; its name, replaces and overdraft stay as in the rules")
	}
	given.Name, given.Replaces, given.Overdraft = old.Name, nil, nil
	if given.Kind() == old.Kind() {
		fillFigures(&given, old)
	}
	limits, err := buildRuleLimits([]spec.Limit{given}, found...)
	if err != nil {
		return nil, err
	}
	return limits[0], nil
}

// fillFigures gives an edit the figures that it lacks, from a limit of its kind.
func fillFigures(given *spec.Limit, old spec.Limit) {
	given.Capacity = cmp.Or(given.Capacity, old.Capacity)
	given.RequestsPerUnit = cmp.Or(given.RequestsPerUnit, old.RequestsPerUnit)
	given.Concurrent = cmp.Or(given.Concurrent, old.Concurrent)
	given.MaxDelay = cmp.Or(given.MaxDelay, old.MaxDelay)
	given.Lease = cmp.Or(given.Lease, old.Lease)
	given.Algorithm = cmp.Or(given.Algorithm, old.Algorithm)
	if !given.Has("refill_rate") && !given.Has("leak_rate") {
		given.RefillRate, given.LeakRate = old.RefillRate, old.LeakRate
	}
	if !given.Has("unit") {
		given.Unit, given.UnitMultiplier = old.Unit, cmp.Or(given.UnitMultiplier, old.UnitMultiplier)
	}
}
