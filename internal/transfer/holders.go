package transfer

import (
	"cmp"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// This file is what a move of usage needs to know of the accounts. All of it works before [live.Copy.Serve].

// accountRef names an account.
type accountRef struct{ domain, id string }

// allAccounts returns the accounts of each domain of the rules, those that only the rules list too.
func allAccounts(rules *descriptors.Rules, stored *live.Copy) (all []accountRef) {
	state := stored.State()
	state.RLock()
	defer state.RUnlock()
	for _, name := range rules.DomainNames() {
		domain := state.Domain(name)
		for id := range domain.Contracts() {
			all = append(all, accountRef{name, id})
		}
		for id := range rules.Domain(name).Accounts() {
			if domain.Contract(id) == nil {
				all = append(all, accountRef{name, id})
			}
		}
	}
	return all
}

// holder is an account, with all that it can be charged under.
type holder struct {
	// matches has an item for each rule that looks up API keys, and none if there is no such account.
	matches []descriptors.Match
	// keyMatches has the same for each of its keys that has limits of its own.
	keyMatches []descriptors.Match
	// tier is its tier as it is without the account's own limits, or nil.
	tier *descriptors.Tier
	// created is zero for an account that the rules list, which may be of any age.
	created time.Time
}

func holderOf(account accountRef, rules *descriptors.Rules, stored *live.Copy) (h holder) {
	inRules := rules.Domain(account.domain)
	if inRules == nil {
		return h
	}
	state := stored.State()
	state.RLock()
	defer state.RUnlock()
	domain := state.Domain(account.domain)

	h.matches = inRules.MatchAccount(account.id, stored.Stored())
	for key := range domain.KeysOf(account.id) {
		if key.Limits != "" && key.Revoked == 0 {
			h.keyMatches = append(h.keyMatches, inRules.MatchKey(descriptors.Digest(key.Digest), stored.Stored())...)
		}
	}
	if contract := domain.Contract(account.id); contract != nil {
		h.tier = domain.Override(contract.Tier).Over(cmp.Or(inRules.Tier(contract.Tier), domain.LastKnown(contract.Tier)))
	}
	if inRules.AccountTier(account.id) == nil {
		h.created = domain.Account(account.id).Created.Time()
	}
	return h
}

// limitsInTier returns the limits that one of the holder's matches would have without the account's own.
func (h holder) limitsInTier(match *descriptors.Match) []*descriptors.Limit {
	if h.tier == nil {
		return match.Limits
	}
	return h.tier.In(match.Rule.Scope)
}
