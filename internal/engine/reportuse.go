package engine

import (
	"slices"

	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/internal/receipt"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// settledScope is a settlement that the ledger counts, with the terms that its account has now.
type settledScope struct {
	*receipt.Settlement
	tier string
	// paidKey is the key of the scope's paid quota, or "" if it has none.
	paidKey string
	terms   quota.Terms
}

// settledScopes returns the settlements of a report that the ledger counts. It also has the
// report's charges keep what the carry of a paid quota needs.
func (e *Engine) settledScopes(domain *descriptors.Domain, outcome *receipt.Outcome) (scopes []settledScope) {
	if e.Ledger == nil || domain == nil {
		return nil
	}
	for i := range outcome.Settlements {
		s := &outcome.Settlements[i]
		enforces := func(other receipt.Settlement) bool {
			return !other.Shadow && other.Account == s.Account && other.Scope == s.Scope
		}
		if s.Account == "" || s.Shadow && slices.ContainsFunc(outcome.Settlements, enforces) {
			continue
		}
		match := domain.MatchAccountScope(s.Account, s.Scope, e.Live)
		scope := settledScope{Settlement: s, tier: match.Tier}
		if at := slices.IndexFunc(match.Limits, (*descriptors.Limit).IsPaid); at >= 0 {
			charge := match.Charge(match.Limits[at])
			allowance := e.allowance(domain.Name, s.Account, match.Limits[at], &charge)
			allowance.Extend(&charge)
			shareCarry(outcome.Charges, &charge)
			scope.paidKey, scope.terms = charge.Key, allowance.Terms
		}
		scopes = append(scopes, scope)
	}
	return scopes
}

// recordReport tells the ledger of a settled report. marks are the results of its claims, or nil.
func (e *Engine) recordReport(event *ReportEvent, scopes []settledScope, marks []ratelimit.Result) {
	storeTime := ratelimit.TimeOf(event.Time)
	if marks != nil {
		storeTime = marks[0].At
	}
	for _, s := range scopes {
		use := Use{
			Time: event.Time, Domain: event.Domain, Account: s.Account, KeyID: s.KeyID,
			Scope: descriptors.ScopeID(s.Scope), Tier: s.tier, Cost: s.change(),
		}
		if !s.Reported {
			use.Time = event.AdmittedAt
		}
		for _, count := range s.Quotas {
			item := QuotaCost{
				Key: count.Key, Window: count.Limit.Window, Terms: quota.Terms{Size: int64(count.Limit.Size)},
				At: storeTime, Cost: use.Cost, Degraded: event.Degraded,
			}
			if count.Key == s.paidKey {
				item.Terms = s.terms
			}
			if !s.Reported {
				item.At = count.ChargedAt
			}
			use.quotas.add(item)
		}
		if use.Cost != 0 {
			e.Ledger.Record(use)
		}
	}
}

// change returns what a settlement adds to the cost that the ledger has of its request.
func (s *settledScope) change() int64 {
	owed := ledgerCost(s.Cost)
	if s.Refunded {
		owed = 0
	}
	if s.Reported {
		return owed - ledgerCost(s.CountedBefore)
	}
	return owed - ledgerCost(s.Cost)
}
