package accounts

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Balance is an account's credit in one scope.
type Balance struct {
	Granted int64
	// Spent is the higher of the store's count and the ledger's.
	Spent int64
	// Held is the credit that the reserves of open requests would take.
	Held int64
}

// Left returns what was granted and is not spent. It is negative for a debt.
func (b Balance) Left() int64 { return b.Granted - b.Spent }

// Debt returns what was spent beyond the grants.
func (b Balance) Debt() int64 { return max(0, -b.Left()) }

// Balances returns an account's credit, by the name of each scope in which it has a grant or has spent any. They are
// the figures by which a request is decided. While the store is away they are this replica's floors, with no holds.
func (r *Registry) Balances(ctx context.Context, domain, account string) (map[string]Balance, error) {
	byID, err := r.balancesByID(ctx, domain, account)
	rules, byName := r.options.Rules().Domain(domain), map[string]Balance{}
	for scope, balance := range byID {
		byName[rules.ScopeName(scope)] = balance
	}
	return byName, err
}

func (r *Registry) balancesByID(ctx context.Context, domain, account string) (map[string]Balance, error) {
	var limits []explain.ClientLimit
	balances, err := read(r, domain, func(v view) (map[string]Balance, error) {
		balances := map[string]Balance{}
		for _, grant := range v.grants[account] {
			balances[grant.Scope] = Balance{Granted: v.grantTotal(account, grant.Scope)}
		}
		limits = explain.CreditLimits(v.rules, account, r)
		return balances, nil
	})
	if err != nil || r.ledger == nil {
		return balances, err
	}

	for scope, balance := range balances {
		balance.Spent = r.creditSpent(domain, account, scope)
		balances[scope] = balance
	}
	results, _ := r.spend(ctx, limits)
	for i, result := range results {
		scope, quota := limits[i].Owner.Scope, limits[i].Charge.Quota
		balance, hasGrant := balances[scope]
		balance.Spent = result.Quota.Counts.Spent.Net()
		if quota.TakesCredit {
			left := quota.Left(&result.Quota.Counts)
			balance.Held = min(max(0, result.Quota.Held-left.Included), left.Credit)
		}
		if hasGrant || balance.Spent > 0 {
			balances[scope] = balance
		}
	}
	return balances, nil
}

// RefreshFloors brings this replica's floors up to date with the ledger, if that is quick.
func (r *Registry) RefreshFloors(ctx context.Context) {
	if r.ledger != nil {
		r.ledger.Refresh(ctx)
	}
}

// creditSpent returns the credit that an account has spent in the scope with an id, as far as this replica knows.
func (r *Registry) creditSpent(domain, account, scope string) int64 {
	if r.ledger == nil {
		return 0
	}
	owner := descriptors.QuotaOwner{Domain: domain, Account: account, Scope: scope}
	return r.ledger.Keeper(owner, ratelimit.Window{Unit: ratelimit.Month, Count: 1}).Floor(true).Spent.Net()
}
