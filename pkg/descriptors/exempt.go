package descriptors

import "net/netip"

// exemption is what an allow rule lifts from the whole request. A greater one includes a lesser.
type exemption uint8

const (
	exemptNothing exemption = iota
	// exemptAddress lifts the limits outside tiers. A customer's tier holds wherever it calls from.
	exemptAddress
	// exemptAll is for any other entry, such as a health check's route.
	exemptAll
)

// exemption returns what the rule lifts, given that its action is to allow.
func (r *Rule) exemption() exemption {
	if r.Ranges > 0 || isAddressKey(r.Key) {
		return exemptAddress
	}
	return exemptAll
}

// lifts reports whether the exemption lifts a match's limits.
func (e exemption) lifts(m *Match) bool {
	if e == exemptAddress {
		return !m.onTier()
	}
	return e == exemptAll
}

// The rules that live ranges are reported as.
var (
	liveDeny  = Rule{Label: "live_deny", Action: Deny}
	liveAllow = Rule{Label: "live_allow", Action: Allow}
)

// applyLiveRanges lets the live ranges overrule a match. An allowed address lifts
// limits, never a refusal.
func (mr *matcher) applyLiveRanges(entries []Entry, m *Match) {
	if mr.live == (noLiveData{}) {
		return
	}
	for _, entry := range entries {
		if entry.Key != AddressKey {
			continue
		}
		action := mr.liveAction(entry.Value)
		switch {
		case action == Deny:
			m.overrule(Match{Outcome: Denied, Rule: &liveDeny})
		case action != Allow, m.Outcome.Refuses(), m.exemption == exemptAll: // the match stands
		case m.onTier():
			m.exemption = exemptAddress
		default:
			m.overrule(Match{Outcome: Exempt, Rule: &liveAllow, exemption: exemptAddress})
		}
	}
}

// overrule replaces the match, but keeps what is known of its client.
func (m *Match) overrule(with Match) {
	with.keepKeyOf(m)
	*m = with
}

// liveAction returns what the live ranges do with an address, or "". A deny of either of its forms wins.
func (mr *matcher) liveAction(value string) (action Action) {
	c := parseClient(value)
	for _, form := range [...]netip.Prefix{c.address, c.wrapper} {
		if !form.IsValid() || action == Deny {
			break
		}
		if found := mr.live.Action(form); found != "" {
			action = found
		}
	}
	return action
}
