package descriptors

import (
	"net/netip"
	"slices"
)

// admitKey returns the limits of whoever holds the match's key, or refuses it.
// Live data comes first, so that no rule file revives a revoked key.
func (v *view) admitKey(m *Match) []*Limit {
	account, terms := v.live.Key(m.digest)
	withdrawn := account != "" && terms == nil
	if account == "" {
		account = v.keys[m.digest]
	}
	if account != "" && terms == nil {
		terms = v.live.Terms(account)
	}
	deleted := terms == nil && v.accounts[account] == nil
	switch {
	case withdrawn && (deleted || !v.afterTheFact):
		m.Outcome, m.withdrawn = UnknownKey, true
		return nil
	case !v.loaded: // even a key in the rules may have been revoked
		m.Outcome = Unavailable
		return nil
	case account == "":
		return v.settle(m, "", nil, UnknownKey)
	}
	limits := v.admitAccount(m, account, terms)
	if terms != nil && terms.Suspended && !v.afterTheFact {
		m.Outcome = Suspended
	}
	return limits
}

// checkPassedKey checks the API key of a descriptor whose path went past the
// rule that would have checked it, because a sibling matched first.
//
// A revoked key and a suspended account are always refused. An unknown key is
// too, unless the rules make an exception on purpose: for that very key, or for
// an entry before it, such as a public route.
func (v *view) checkPassedKey(entries []Entry, path []hop, m *Match) {
	toKey := v.walk(make([]hop, 0, 8), entries, towardsKeys)
	at := slices.IndexFunc(toKey, hop.checksKey)
	if at < 0 {
		return
	}
	holder := Match{Rule: toKey[at].rule, digest: DigestOf(entries[at].Value), route: towardsKeys}
	v.admitKey(&holder)

	partedAtKey := len(path) > at && slices.Equal(path[:at], toKey[:at])
	byWildcard := partedAtKey && path[at].rule.hasWildcard()
	mustBeKnown := byWildcard || endsInShadow(path) || m.allows == allowsAddress
	shutOut := holder.withdrawn || holder.Outcome == Suspended || holder.Outcome == Unavailable
	switch {
	case shutOut || holder.Outcome.Refuses() && mustBeKnown:
		*m = holder
	case holder.Account != "":
		m.Account, m.Tier = holder.Account, holder.Tier
	default:
		m.defaulted = m.defaulted || holder.defaulted && mustBeKnown
	}
}

// allowance is what an allow rule lifts from the whole request.
type allowance uint8

const (
	allowsNothing allowance = iota
	// allowsAddress lifts the limits outside tiers. A customer's plan holds wherever it calls from.
	allowsAddress
	// allowsAll is for any other entry, such as a health check's route.
	allowsAll
)

func (r *Rule) allowance() allowance {
	if r.Ranges > 0 || isAddressKey(r.Key) {
		return allowsAddress
	}
	return allowsAll
}

// lifts reports whether the allowance exempts a match from its limits.
func (a allowance) lifts(m *Match) bool { return a == allowsAll || a == allowsAddress && !m.onTier() }

// The rules that live ranges are reported as.
var (
	liveDeny  = Rule{Label: "live_deny", Action: Deny}
	liveAllow = Rule{Label: "live_allow", Action: Allow}
)

// applyRanges lets the live ranges overrule a match. An allowed address lifts
// limits, never a refusal.
func (v *view) applyRanges(entries []Entry, m *Match) {
	if v.live == (nothingLive{}) {
		return
	}
	for _, entry := range entries {
		if entry.Key != AddressKey {
			continue
		}
		switch action := v.actionFor(entry.Value); {
		case action == Deny:
			*m = Match{Outcome: Denied, Rule: &liveDeny, Account: m.Account, Tier: m.Tier}
		case action != Allow || m.Outcome.Refuses() || m.allows == allowsAll:
		case m.onTier():
			m.allows = allowsAddress
		default:
			*m = Match{Outcome: Exempt, Rule: &liveAllow, Account: m.Account, Tier: m.Tier, allows: allowsAddress}
		}
	}
}

// actionFor returns what the live ranges do with an address. A deny of either of its forms wins.
func (v *view) actionFor(value string) (action Action) {
	c := parseClient(value)
	for _, form := range [...]netip.Prefix{c.address, c.wrapper} {
		if !form.IsValid() || action == Deny {
			break
		}
		if found := v.live.Action(form); found != "" {
			action = found
		}
	}
	return action
}
