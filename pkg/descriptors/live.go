package descriptors

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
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
	// Key returns the account that a key was issued to, or "". A key that has
	// an account but no terms is revoked or expired.
	Key(Digest) (account string, terms *Terms)
	// Terms returns an account's terms, or nil.
	Terms(account string) *Terms
	// Override returns a tier's override, or nil.
	Override(tier string) *TierOverride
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
	// FormerPeriodEnd is the end of the one-month period that was running when
	// the billing day was changed. It is zero if there was no change, and it
	// may have passed.
	FormerPeriodEnd time.Time
	Suspended       bool
	// Own is the account's own limits, or nil. They apply on Tier alone.
	Own *OwnLimits
}

// TierNow returns the tier that the account is on.
func (t *Terms) TierNow() string {
	if !t.Until.IsZero() && !time.Now().Before(t.Until) {
		return t.NextTier
	}
	return t.Tier
}

// ownOn returns the account's own limits on a tier. They end with the tier that they were set on.
func (t *Terms) ownOn(tier string) *OwnLimits {
	if tier != t.Tier {
		return nil
	}
	return t.Own
}

// TierID is the one spelling of a tier's name.
func TierID(name string) string { return fold(name) }

// view is a domain's rules together with its live data.
type view struct {
	*Domain
	live   LiveDomain
	loaded bool
	// afterTheFact is set to find whose a cost is that was already incurred. Then
	// a revoked key and a suspended account reach their limits as they did before.
	afterTheFact bool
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

func (nothingLive) Key(Digest) (string, *Terms)   { return "", nil }
func (nothingLive) Terms(string) *Terms           { return nil }
func (nothingLive) Override(string) *TierOverride { return nil }
func (nothingLive) LastKnown(string) *Tier        { return nil }
func (nothingLive) Action(netip.Prefix) Action    { return "" }

// admitAccount returns an account's limits. With no terms it is the rules' own.
func (v *view) admitAccount(m *Match, account string, terms *Terms) []*Limit {
	// A window that may ever move must say so from the start; see StartDay in [ratelimit.Window].
	m.Account, m.billingDay = account, 1
	if terms == nil {
		return v.settle(m, v.accounts[account].id, nil, UnknownTier)
	}
	m.billingDay = max(1, terms.BillingDay)
	if !terms.FormerPeriodEnd.IsZero() {
		m.formerPeriodEnd = ratelimit.TimeOf(terms.FormerPeriodEnd)
	}
	tier := terms.TierNow()
	return v.settle(m, tier, terms.ownOn(tier), UnknownTier)
}

// settle puts the client on its tier or the rule's default, or else refuses it.
func (v *view) settle(m *Match, id string, own *OwnLimits, refusal Outcome) []*Limit {
	tier := v.tierFor(id, m.Rule.Scope)
	if tier == nil && m.Rule.DefaultTier != nil {
		tier, m.defaulted = v.tierFor(m.Rule.DefaultTier.id, m.Rule.Scope), true
		own = nil // they were set on another tier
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
	if override := v.live.Override(id); override != nil {
		tier := override.Over(cmp.Or(v.tiers[id], v.live.LastKnown(id)), v.Scopes)
		if len(tier.In(scope)) > 0 {
			return tier
		}
	}
	if tier := v.tiers[id]; tier != nil {
		return tier
	}
	if tier := v.live.LastKnown(id); tier != nil && len(tier.In(scope)) > 0 {
		return tier
	}
	return nil
}
