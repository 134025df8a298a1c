package descriptors

import "slices"

// Format 2 stored the override of a tier as the edited tier and its base, as today. But
// it told two versions of a limit by their likeness, where today only the name counts.

// likenesses are the ways in which format 2 paired limits, the surest first.
var likenesses = []func(a, b *Limit) bool{
	func(a, b *Limit) bool { return a.Name != "" && a.Name == b.Name },
	sameLimit,
	func(a, b *Limit) bool { return a.Scope == b.Scope && sameFigures(a, b) },
	sameRole,
	samePeriodAndAlgorithm,
	func(a, b *Limit) bool { return bothUnnamed(a, b) && sameKind(a, b) },
	bothUnnamed,
}

func bothUnnamed(a, b *Limit) bool { return a.Name == "" && b.Name == "" && a.Scope == b.Scope }

func samePeriodAndAlgorithm(a, b *Limit) bool {
	return a.Scope == b.Scope && sameKind(a, b) && a.Algorithm == b.Algorithm && a.Window == b.Window
}

func sameRole(a, b *Limit) bool {
	return a.Name == b.Name && a.Scope == b.Scope && (a.Name != "" || samePeriodAndAlgorithm(a, b))
}

// OverrideInFormat2 returns the limits that an override of format 2 gives a tier of the
// domain. With those as the edited tier and the tier's as the base, it gives the same today.
func (d *Domain) OverrideInFormat2(base []*Limit, edited, tier *Tier) []*Limit {
	if base == nil {
		base = tier.Limits
	}
	// An override said nothing of a scope in which it had no limit.
	base = slices.DeleteFunc(slices.Clone(base), func(l *Limit) bool {
		return slices.Contains(d.Scopes, l.Scope) && len(edited.In(l.Scope)) == 0
	})
	tierIDs, ids := idsOf(tier.Limits), make([]limitID, len(base))
	inTier := pairUp(base, tier.Limits, likenesses...)
	for i, at := range inTier {
		if at != absent {
			ids[i] = tierIDs[at]
		}
	}
	p := patchesBetween(base, edited, pairUp(edited.Limits, base, likenesses...), ids)
	for at, l := range tier.Limits {
		addedByBoth := slices.ContainsFunc(p.list, func(patch Patch) bool { return patch.isNew && sameRole(patch.Limit, l) })
		if addedByBoth && !slices.Contains(inTier, at) {
			p.list = append(p.list, Patch{of: tierIDs[at]})
		}
	}
	p.keepGivenNames(tier)
	return d.withUnlimitedScopes(p.Over(tier))
}

// keepGivenNames takes the name off a limit that the rules have renamed to a name which the override gave another.
func (p *Patches) keepGivenNames(tier *Tier) {
	targets := p.targets(tier.Limits)
	var given []string
	for i, patch := range p.list {
		keepsItsName := patch.Limit != nil && targets[i] != absent && patch.over(tier.Limits[targets[i]]).Name == patch.Limit.Name
		if keepsItsName || targets[i] == absent && len(patch.Fields) > 0 {
			given = append(given, patch.Limit.Name)
		}
	}
	for i, at := range targets {
		patch := &p.list[i]
		if patch.Limit == nil || at == absent {
			continue
		}
		if name := patch.over(tier.Limits[at]).Name; name != patch.Limit.Name && slices.Contains(given, name) {
			patch.Limit, patch.Fields = new(*patch.Limit), append(patch.Fields, "name")
			patch.Limit.Name = ""
		}
	}
}

// withUnlimitedScopes returns a tier's limits, with one written out for each scope that it leaves unlimited.
func (d *Domain) withUnlimitedScopes(tier *Tier) []*Limit {
	limits := slices.Clone(tier.Limits)
	for _, scope := range d.Scopes {
		if len(tier.otherScopes) > 0 && !tier.Unlimited() && tier.byScope[scope] == nil {
			limits = appendUnique(limits, tier.otherScopes[0])
			limits[len(limits)-1].Scope = scope
		}
	}
	return limits
}
