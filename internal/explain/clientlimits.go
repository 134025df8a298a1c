package explain

import (
	"cmp"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// ClientLimit is one limit of one client, with the charge that reads or sets its usage.
type ClientLimit struct {
	// Name is the limit's, or else its rule's label.
	Name  string
	Limit *descriptors.Limit
	// Charge costs nothing. It has no key if the limit is unlimited.
	Charge ratelimit.Charge
	// Domain and Account are set if the limit is of an account's tier, or of one of its keys.
	Domain, Account string
}

// IsAccountQuota reports whether the limit is a quota that the ledger keeps.
func (c *ClientLimit) IsAccountQuota() bool {
	return c.Account != "" && !c.Limit.Unlimited && !c.Charge.Shadow && descriptors.IsQuota(c.Limit.Limit)
}

// DescriptorLimits returns what a descriptor of at most [descriptors.MaxEntries]
// entries reaches, and its limits. An address in a live range still has its limits here.
func DescriptorLimits(domain *descriptors.Domain, entries []descriptors.Entry, live descriptors.Live) (descriptors.Match, []ClientLimit) {
	matches := domain.MatchDescriptor(entries, live)
	return matches[0], clientLimits(domain, matches)
}

// AccountLimits returns the limits that an account has from its tier, in all
// scopes and whether or not it is suspended.
func AccountLimits(domain *descriptors.Domain, account string, live descriptors.Live) []ClientLimit {
	return distinctLimits(domain, domain.MatchAccount(account, live))
}

// KeyLimits returns the limits that an API key has of its own, in all scopes.
func KeyLimits(domain *descriptors.Domain, key descriptors.Digest, live descriptors.Live) []ClientLimit {
	isAccounts := func(limit ClientLimit) bool { return !limit.Limit.OfKey }
	return slices.DeleteFunc(distinctLimits(domain, domain.MatchKey(key, live)), isAccounts)
}

// distinctLimits lists each usage once, although several rules may lead to it.
func distinctLimits(domain *descriptors.Domain, matches []descriptors.Match) []ClientLimit {
	var distinct []ClientLimit
	for _, limit := range clientLimits(domain, matches) {
		same := func(other ClientLimit) bool { return other.Limit == limit.Limit && other.Charge == limit.Charge }
		if !slices.ContainsFunc(distinct, same) {
			distinct = append(distinct, limit)
		}
	}
	return distinct
}

func clientLimits(domain *descriptors.Domain, matches []descriptors.Match) []ClientLimit {
	var limits []ClientLimit
	for i := range matches {
		m := &matches[i]
		for l := range m.AllLimits {
			charge := ratelimit.Charge{Shadow: m.Shadow()}
			if !l.Unlimited {
				charge = m.Charge(l)
			}
			limit := ClientLimit{Name: cmp.Or(l.Name, m.Label()), Limit: l, Charge: charge}
			if m.OnAccountTier() {
				limit.Domain, limit.Account = domain.Name, m.Account
			}
			limits = append(limits, limit)
		}
	}
	return limits
}
