package receipt

import (
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// FollowAccounts gives the receipt's windows the billing days that their accounts have now, and its
// quotas their present terms. A reported cost is split when it arrives, as any other cost of that moment.
// The rules and the live data may be nil.
func (r *Receipt) FollowAccounts(domain string, rules *descriptors.Domain, live descriptors.Live) {
	var data descriptors.LiveDomain
	if live != nil {
		data, _ = live.In(domain)
	}
	for i := range r.parts {
		p := &r.parts[i]
		if !p.onAccountTier {
			continue
		}
		var terms *descriptors.Terms
		if data != nil {
			terms = data.Terms(p.account)
		}
		for n := range p.items {
			it := &p.items[n]
			if terms != nil { // a deleted account keeps the day that it had
				it.limit.Window = terms.WithBillingDay(it.limit.Window)
			}
			if p.isAccountQuota(it) && !p.ofKey {
				it.terms = rules.PresentTerms(p.account, p.scope, it.limit.Window, it.terms, live)
			}
		}
	}
}
