package ledger

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// credit is what an account has spent of its credit in one scope.
type credit struct {
	spent ratelimit.Counter
	// notifiedGranted is what had been granted at the latest credit.spent.
	notifiedGranted int64

	changed bool
	// refusedAtGranted is what had been granted when a request was refused for want of credit, in the totals being booked.
	refusedAtGranted int64
}

// creditIn returns the credit of a scope, which it adds if need be.
func (a *account) creditIn(scope string) *credit {
	if a.credit == nil {
		a.credit = map[string]*credit{}
	}
	if a.credit[scope] == nil {
		a.credit[scope] = &credit{}
	}
	return a.credit[scope]
}

func (p *page) readCredit(ctx context.Context, s *database.Session) error {
	return readRows(ctx, s, p, creditTable.Table, "", func(row *creditRow) {
		*p.byName[row.Name].creditIn(row.Scope) = credit{spent: ratelimit.Counter(row.Spent), notifiedGranted: row.NotifiedGranted}
	})
}

// creditRows returns the account's credit in the scopes where it has changed.
func (a *account) creditRows(version int64) (rows []creditRow) {
	for scope, c := range a.credit {
		if c.changed {
			rows = append(rows, creditRow{
				accountID: a.accountID, Scope: scope, Spent: creditColumns(c.spent), NotifiedGranted: c.notifiedGranted, Version: version,
			})
		}
	}
	return rows
}

// CreditSpent returns the credit that an account has spent in the scope with an id, as far as this replica knows.
func (l *Ledger) CreditSpent(domain, account, scope string) int64 {
	owner := descriptors.QuotaOwner{Domain: domain, Account: account, Scope: scope}
	return l.Keeper(owner, ratelimit.Window{Unit: ratelimit.Month, Count: 1}).Floor(true).Spent.Net()
}

// granted returns all that an account has been granted in a scope.
func (l *Ledger) granted(a *account, scope string) int64 {
	if live := l.liveIn(a.Domain); live != nil {
		return int64(live.Granted(a.Name, scope))
	}
	return 0
}
