package engine

import (
	"slices"

	"github.com/tollgate-rls/tollgate/internal/engine/receipt"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// giveKeepersToReport lets the ledger give each quota of a report its floor.
func (e *Engine) giveKeepersToReport(domain string, outcome *receipt.Outcome) {
	if e.Ledger == nil {
		return
	}
	for _, s := range outcome.Settlements {
		for _, quota := range s.Quotas {
			owner := descriptors.QuotaOwner{Domain: domain, Account: s.Account, Scope: descriptors.ScopeID(s.Scope), KeyID: quota.Holder.KeyID()}
			c := &outcome.Charges[quota.Charge]
			c.Quota.Keeper = e.Ledger.Keeper(owner, c.Limit.Window)
			completeFormat2Undo(c)
		}
	}
}

// recordReport tells the ledger of a settled report. results are those of its charges.
// rules is nil if the domain has none.
func (e *Engine) recordReport(domain string, rules *descriptors.Domain, outcome *receipt.Outcome, results []ratelimit.Result) {
	if e.Ledger == nil {
		return
	}
	for i := range outcome.Settlements {
		s := &outcome.Settlements[i]
		enforces := func(other receipt.Settlement) bool {
			return !other.Shadow && other.Account == s.Account && other.Scope == s.Scope
		}
		if s.Account == "" || s.Shadow && slices.ContainsFunc(outcome.Settlements, enforces) {
			continue
		}
		use := Use{
			Time: s.BilledAt, Domain: domain, Account: s.Account, KeyID: s.KeyID,
			Scope: descriptors.ScopeID(s.Scope), Cost: s.Billed, Model: s.Model, Quantities: s.Quantities,
		}
		if rules != nil {
			use.Tier = rules.MatchAccountScope(s.Account, s.Scope, e.Live).Tier
		}
		for _, quota := range s.Quotas {
			if result := &results[quota.Charge]; result.Quota != nil {
				use.Quotas = append(use.Quotas, quotaUseOf(&outcome.Charges[quota.Charge], result, quota.Holder))
			}
		}
		if use.Cost != 0 || len(use.Quantities) > 0 {
			e.record(use)
		}
	}
}
