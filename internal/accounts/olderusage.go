package accounts

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// This file is what the move of usage from the keys of formats 1 and 2 needs to know of
// the accounts. All of it works before [live.Copy.Serve].

// AccountRef names an account.
type AccountRef struct{ Domain, ID string }

// AllAccounts returns the accounts of each domain of the rules, those that only the rules list too.
func (r *Registry) AllAccounts() (all []AccountRef) {
	for _, domain := range r.options.Rules().DomainNames() {
		r.inspect(domain, func(v view) {
			v.eachAccount(func(id, _, _ string) { all = append(all, AccountRef{domain, id}) })
		})
	}
	return all
}

// Holder is an account, with all that it can be charged under.
type Holder struct {
	// Matches has one item for each rule that looks up API keys, and more for each key with limits of its own.
	Matches []descriptors.Match
	// Created is zero for an account that the rules list, which may be of any age.
	Created time.Time
}

// Holder returns an account. It has no matches if there is none.
func (r *Registry) Holder(account AccountRef) (h Holder) {
	r.inspect(account.Domain, func(v view) {
		h.Matches = v.rules.MatchAccount(account.ID, r.copy.Stored())
		for key := range v.KeysOf(account.ID) {
			if key.Limits != "" && key.Revoked == 0 {
				h.Matches = append(h.Matches, v.rules.MatchKey(descriptors.Digest(key.Digest), r.copy.Stored())...)
			}
		}
		if v.rules.AccountTier(account.ID) == nil {
			h.Created = v.Account(account.ID).Created.Time()
		}
	})
	return h
}
