package descriptors

// admitKey returns the limits of whoever holds the match's key, or refuses it.
// Live data comes first, so that no rule file revives a revoked key.
func (v *view) admitKey(m *Match) []*Limit {
	account, terms := v.live.Key(m.digest)
	known := account != ""
	if !known {
		account = v.keys[m.digest]
	}
	switch {
	case known && terms == nil:
		m.Outcome, m.withdrawn = UnknownKey, true
		return nil
	case !v.loaded: // even a key in the rules may have been revoked
		m.Outcome = Unavailable
		return nil
	case account == "":
		return v.settle(m, "", nil, UnknownKey)
	case !known:
		terms = v.live.Terms(account)
	}
	limits := v.admitAccount(m, account, terms)
	if terms != nil && terms.Suspended {
		m.Outcome = Suspended
	}
	return limits
}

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
		client, ok := ParseRange(entry.Value)
		if !ok {
			continue
		}
		switch action := v.live.Action(client); {
		case action == Deny:
			*m = Match{Outcome: Denied, Rule: &liveDeny, Account: m.Account, Tier: m.Tier}
		case action == Allow && !m.Outcome.Refuses():
			*m = Match{Outcome: Exempt, Rule: &liveAllow, Account: m.Account, Tier: m.Tier}
		}
	}
}
