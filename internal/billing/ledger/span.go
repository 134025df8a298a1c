package ledger

import (
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// A span is an hour or a day. Its row has the sums of one key in one scope.

var (
	hoursTable = spanTable("tollgate_ledger_hours")
	daysTable  = spanTable("tollgate_ledger_days")
)

func spanTable(name string) database.Table {
	return database.Table{
		Name: name, Key: []string{"domain", "account", "start_micros", "scope", "key_id"},
		Values: []string{"requests", "refused", "cost"}, AddUpTo: maxSum,
	}
}

type spanKey struct {
	start        ratelimit.Time
	scope, keyID string
}

// spans holds sums of one account.
type spans map[spanKey]Sums

func (s *spans) add(key spanKey, more Sums) {
	if *s == nil {
		*s = spans{}
	}
	sums := (*s)[key]
	sums.add(more)
	(*s)[key] = sums
}

func (s *spans) rows(a *account) (rows [][]any) {
	for key, sums := range *s {
		rows = append(rows, []any{a.domain, a.name, int64(key.start), key.scope, key.keyID, sums.Requests, sums.Refused, sums.Cost})
	}
	return rows
}
