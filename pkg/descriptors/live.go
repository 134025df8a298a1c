package descriptors

import (
	"net/netip"
	"time"
)

// Live is what can change while running, on top of the rules. It is asked on
// every request, so its methods must neither allocate nor wait.
type Live interface {
	// In returns a domain's data, or nil if it has none. Until loaded, no key
	// can be admitted or called unknown.
	In(domain string) (data LiveDomain, loaded bool)
}

// LiveDomain is one domain's live data. Tiers go by their [TierID].
type LiveDomain interface {
	// Key returns who holds a key. One that is known but has no terms is
	// revoked or expired.
	Key(Digest) (account string, terms *Terms, known bool)
	// Terms returns an account's terms, or nil.
	Terms(account string) *Terms
	// Override returns the limits that stand in for a tier's, or nil.
	Override(tier string) *Tier
	// LastKnown returns a tier as the rules last had it, or nil.
	LastKnown(tier string) *Tier
	// Action returns what is done with a client's address, or "".
	Action(client netip.Prefix) Action
}

// Terms are what an account may use. They do not change once in use.
type Terms struct {
	// Tier holds until Until, if that is set, and NextTier from then on.
	// Both are a [TierID].
	Tier, NextTier string
	Until          time.Time
	// BillingDay is when monthly windows turn. Zero is the 1st.
	BillingDay uint8
	Suspended  bool
	Own        *OwnLimits
}

// TierNow returns the tier that the account is on.
func (t *Terms) TierNow() string {
	if !t.Until.IsZero() && !time.Now().Before(t.Until) {
		return t.NextTier
	}
	return t.Tier
}

// TierID is the one spelling of a tier's name.
func TierID(name string) string { return fold(name) }

// The rules that live ranges are reported as.
var (
	liveDeny  = Rule{Label: "live_deny", Action: Deny}
	liveAllow = Rule{Label: "live_allow", Action: Allow}
)

// view is a domain's rules together with its live data.
type view struct {
	*Domain
	live   LiveDomain
	loaded bool
}

func (d *Domain) with(live Live) view {
	v := view{Domain: d, loaded: true}
	if d != nil && live != nil {
		v.live, v.loaded = live.In(d.Name)
	}
	if v.live == nil {
		v.live = nothingLive{}
	}
	return v
}

type nothingLive struct{}

func (nothingLive) Key(Digest) (string, *Terms, bool) { return "", nil, false }
func (nothingLive) Terms(string) *Terms               { return nil }
func (nothingLive) Override(string) *Tier             { return nil }
func (nothingLive) LastKnown(string) *Tier            { return nil }
func (nothingLive) Action(netip.Prefix) Action        { return "" }

// admitKey returns the limits of whoever holds the match's key, or refuses it.
// Live data comes first, so that no rule file revives a revoked key.
func (v *view) admitKey(m *Match) []*Limit {
	account, terms, known := v.live.Key(m.digest)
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

// admitAccount returns an account's limits. With no terms it is the rules' own.
func (v *view) admitAccount(m *Match, account string, terms *Terms) []*Limit {
	// A window that may ever move must say so from the start; see [ratelimit.Limit.Linger].
	m.Account, m.billingDay = account, 1
	if terms == nil {
		return v.settle(m, v.accounts[account].id, nil, UnknownTier)
	}
	m.billingDay = max(1, terms.BillingDay)
	return v.settle(m, terms.TierNow(), terms.Own, UnknownTier)
}

// settle puts the client on its tier or the rule's default, or else refuses it.
func (v *view) settle(m *Match, id string, own *OwnLimits, refusal Outcome) []*Limit {
	tier := v.tierFor(id, m.Rule.Scope)
	if tier == nil && m.Rule.DefaultTier != nil {
		tier, m.defaulted = v.tierFor(m.Rule.DefaultTier.id, m.Rule.Scope), true
	}
	if tier == nil {
		m.Outcome = refusal
		return nil
	}
	m.Tier = tier.Name
	return own.over(tier).In(m.Rule.Scope)
}

// tierFor passes over a version of the tier that is older than the scope,
// because it would leave that scope unlimited.
func (v *view) tierFor(id, scope string) *Tier {
	if id == "" {
		return nil
	}
	if tier := v.live.Override(id); tier != nil && len(tier.In(scope)) > 0 {
		return tier
	}
	if tier := v.tiers[id]; tier != nil {
		return tier
	}
	if tier := v.live.LastKnown(id); tier != nil && len(tier.In(scope)) > 0 {
		return tier
	}
	return nil
}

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
