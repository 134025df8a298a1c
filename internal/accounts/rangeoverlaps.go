package accounts

import (
	"net/netip"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// RangeOverlaps is what already decides about the addresses of a range, which need not be listed.
type RangeOverlaps struct {
	CIDR          netip.Prefix `json:"cidr"`
	Listed        *Range       `json:"listed,omitempty"`
	Overlapping   []Range      `json:"overlapping" doc:"The other live ranges around it or within it: the widest 100 of each action."`
	DeniedByRules bool         `json:"denied_by_rules" doc:"Whether a rule at the top of the rule file denies all of it."`
}

// maxOverlapping is how many ranges of each action [RangeOverlaps] lists.
const maxOverlapping = 100

// RangeOverlaps returns what a new range would replace, or conflict with.
func (r *Registry) RangeOverlaps(domain, text string) (RangeOverlaps, error) {
	cidr, err := parseRange(text)
	if err != nil {
		return RangeOverlaps{}, err
	}
	return read(r, domain, func(v view) (RangeOverlaps, error) {
		found := RangeOverlaps{CIDR: cidr, Overlapping: []Range{}, DeniedByRules: v.rulesDeny(cidr)}
		if record := v.ranges[cidr]; record.holds(v.now) {
			found.Listed = new(v.describeRange(record))
		}
		for _, action := range []descriptors.Action{descriptors.Deny, descriptors.Allow} {
			for _, other := range v.overlapping(cidr, action) {
				found.Overlapping = append(found.Overlapping, v.describeRange(v.ranges[other]))
			}
		}
		return found, nil
	})
}

// overlapping returns the widest of the other live ranges with an action that overlap a range.
func (v view) overlapping(cidr netip.Prefix, action descriptors.Action) (others []netip.Prefix) {
	for other, record := range v.ranges {
		applies := record.Action == action && record.holds(v.now)
		if applies && other != cidr && other.Overlaps(cidr) {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b netip.Prefix) int {
		if a.Bits() != b.Bits() {
			return a.Bits() - b.Bits()
		}
		return a.Addr().Compare(b.Addr())
	})
	return others[:min(len(others), maxOverlapping)]
}

// describeRange returns a range, and whether it is an allow that a deny makes void.
func (v view) describeRange(record RangeRecord) Range {
	described := record.describe()
	if record.Action == descriptors.Allow {
		described.Denied = v.covers(v.deny.Load(), record.CIDR) || v.rulesDeny(record.CIDR)
	}
	return described
}

// rulesDeny reports whether the rule file refuses a descriptor that is nothing but an address in the range.
func (v view) rulesDeny(cidr netip.Prefix) bool {
	value := cidr.String()
	if cidr.IsSingleIP() {
		value = cidr.Addr().String()
	}
	matches := v.rules.MatchDescriptor([]descriptors.Entry{{Key: descriptors.AddressKey, Value: value}}, nil)
	return matches[0].Outcome == descriptors.Denied
}
