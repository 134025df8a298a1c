package ledger

import (
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// A span is an hour or a day. Its row has the sums of one key in one scope.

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

func (s *spans) rows(id accountID) (rows []spanRow) {
	for key, sums := range *s {
		rows = append(rows, spanRow{accountID: id, Start: key.start, Scope: key.scope, KeyID: key.keyID, Sums: sums})
	}
	return rows
}
