package ledger

import (
	"context"
	"database/sql"

	"github.com/tollgate-rls/tollgate/internal/database"
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

var creditTable = database.Table{
	Name: "tollgate_ledger_credit", Key: []string{"domain", "account", "scope"},
	Values: []string{"spent", "notified_granted", "version"},
}

// credit is the row of a scope in which an account has a standing: it has used a paid quota
// there, or has included more than one would.
type credit struct {
	spent int64
	// notifiedGranted is what had been granted at the latest credit.spent.
	notifiedGranted int64
	// changed gives the row a new version, so that all replicas read the scope's standing again.
	changed bool
}

// creditIn returns the row of a scope, which it adds if need be, and marks it as changed.
func (a *account) creditIn(scope string) *credit {
	if a.credit == nil {
		a.credit = map[string]*credit{}
	}
	if a.credit[scope] == nil {
		a.credit[scope] = &credit{}
	}
	a.credit[scope].changed = true
	return a.credit[scope]
}

// creditFor is creditIn, for a scope whose count is changing. An account that has
// no standing there and no paid quota gets a row that is not stored.
func (a *account) creditFor(scope string, terms quota.Terms) *credit {
	if !terms.Paid && a.credit[scope] == nil {
		return &credit{}
	}
	return a.creditIn(scope)
}

func (p *page) readCredit(ctx context.Context, s *database.Session) error {
	return p.query(ctx, s, creditTable, "", func(row *sql.Rows) error {
		var name, scope string
		var read credit
		var version int64
		err := row.Scan(&name, &scope, &read.spent, &read.notifiedGranted, &version)
		if err == nil {
			*p.byName[name].creditIn(scope) = read
		}
		return err
	})
}

func (a *account) creditRows(version int64) (rows [][]any) {
	for scope, c := range a.credit {
		if c.changed {
			rows = append(rows, []any{a.domain, a.name, scope, c.spent, c.notifiedGranted, version})
		}
	}
	return rows
}

// Balance is an account's credit in one scope.
type Balance struct {
	// Balance is Granted less Spent. It is negative if a grant was undone after it was spent.
	Granted, Spent, Balance int64
}

// Balances returns an account's credit by scope: for each scope of the rules in
// which it has been granted any, and each in which it has spent any.
func (l *Ledger) Balances(ctx context.Context, domain, account string) (map[string]Balance, error) {
	if err := l.needOpen(); err != nil {
		return nil, err
	}
	l.refresh(ctx)
	page := l.newPage(domain, []string{account})
	if err := page.readCredit(ctx, &l.db.Session); err != nil {
		return nil, l.readFailed(err)
	}
	a := page.accounts[0]
	if rules := l.options.Rules().Domain(domain); rules != nil {
		for _, scope := range rules.Scopes {
			a.creditIn(descriptors.ScopeID(scope))
		}
	}
	balances := map[string]Balance{}
	for scope, c := range a.credit {
		if granted := l.granted(a, scope); granted != 0 || c.spent != 0 {
			balances[scope] = Balance{Granted: granted, Spent: c.spent, Balance: granted - c.spent}
		}
	}
	return balances, nil
}

// granted returns all that an account has been granted in a scope.
func (l *Ledger) granted(a *account, scope string) int64 {
	if live := l.liveIn(a.domain); live != nil {
		return int64(live.Granted(a.name, scope))
	}
	return 0
}
