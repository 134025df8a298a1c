package descriptors

import (
	"net/netip"
	"slices"
)

// Sharing says who else spends the usage that a descriptor reaches.
type Sharing int

// The ways in which a usage is shared.
const (
	// NotShared is a usage that only descriptors with the same values spend.
	NotShared Sharing = iota
	// SharedByAccount is spent by all of an account's keys.
	SharedByAccount
	// SharedByTier is spent by all of a tier's clients.
	SharedByTier
	// SharedByRule is the one usage of a rule, spent by every request that reaches it.
	SharedByRule
	// SharedByValues is spent by all the values that a rule with share_threshold matches.
	SharedByValues
	// SharedByNetwork is spent by all the addresses of an IPv6 network.
	SharedByNetwork
)

// SharingOf returns how the usage of a match is shared, given the entries and the path that led to it.
func SharingOf(m *Match, entries []Entry, path []Step) Sharing {
	if m.Outcome != Limited || len(path) < len(entries) {
		return NotShared
	}
	tellsClientsApart := func(s Step) bool { return !s.hasOneUsage() }
	switch {
	case m.Account != "" && slices.ContainsFunc(path, Step.checksKey):
		return SharedByAccount
	case m.Rule.TierFrom == FromDescriptor && len(entries) == 1:
		return SharedByTier
	case !slices.ContainsFunc(path, tellsClientsApart):
		return SharedByRule
	}
	for i, step := range path {
		if step.Rule.Shared {
			return SharedByValues
		}
		if step.countsNetwork(entries[i]) {
			return SharedByNetwork
		}
	}
	return NotShared
}

// countsNetwork reports whether the step's rule counts an entry's IPv6 address together with its neighbours.
func (s Step) countsNetwork(e Entry) bool {
	counted, err := netip.ParsePrefix(s.countedValue(e))
	return err == nil && s.Rule.ipv6Prefix > 0 && counted.Addr().Is6() && !counted.IsSingleIP()
}
