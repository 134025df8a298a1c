package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var creditTable = database.Table{
	Name: "tollgate_ledger_spent", Key: []string{"domain", "account", "scope"},
	Values: append(counterColumns("credit"), "notified_granted", "version"),
}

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

// scanCredit reads a row of creditTable. Its first columns, up to the scope, go to the given pointers.
func scanCredit(row *sql.Rows, first ...any) (c credit, _ error) {
	var version int64
	err := row.Scan(slices.Concat(first, counterFields(&c.spent), []any{&c.notifiedGranted, &version})...)
	return c, err
}

func (p *page) readCredit(ctx context.Context, s *database.Session) error {
	return p.query(ctx, s, creditTable, "", func(row *sql.Rows) error {
		var name, scope string
		read, err := scanCredit(row, &name, &scope)
		if err == nil {
			*p.byName[name].creditIn(scope) = read
		}
		return err
	})
}

func (a *account) creditRows(version int64) (rows [][]any) {
	for scope, c := range a.credit {
		if c.changed {
			rows = append(rows, slices.Concat([]any{a.domain, a.name, scope}, counterValues(c.spent), []any{c.notifiedGranted, version}))
		}
	}
	return rows
}

// granted returns all that an account has been granted in a scope.
func (l *Ledger) granted(a *account, scope string) int64 {
	if live := l.liveIn(a.domain); live != nil {
		return int64(live.Granted(a.name, scope))
	}
	return 0
}
