package audit

import (
	"context"
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// Filter chooses entries of the trail. Each field that is not "" must match.
type Filter struct{ Domain, Subject, Kind, Actor string }

// Query asks for the newest entries that pass a filter.
type Query struct {
	Filter
	// Search is a text in lower case that they must contain, and Before an id that they must precede. Either may be "".
	Search, Before string
	Limit          int
}

// ofFormerAccount tells whether an entry's account was deleted by the entry's own
// change or a later one. The first 14 digits of an id are the time of its change.
const ofFormerAccount = `kind = 'account' AND EXISTS (
	SELECT 1 FROM tollgate_audit deletion
	WHERE deletion.action = 'account.delete' AND deletion.domain = entry.domain AND deletion.subject = entry.subject
	AND substr(deletion.id, 1, 14) >= substr(entry.id, 1, 14)
)`

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// List returns entries, newest first. total counts all that match, whatever the query's Before and Limit are.
func List(ctx context.Context, s *database.Session, q Query) (events []Event, total int, _ error) {
	where, args := " WHERE TRUE", []any{}
	// require adds a condition on a value to the query, unless the value is "".
	require := func(condition, value string) {
		if value != "" {
			args = append(args, database.Storable(value))
			where += " AND " + fmt.Sprintf(condition, len(args))
		}
	}
	require("domain = $%d", q.Domain)
	require("kind = $%d", q.Kind)
	require("actor = $%d", q.Actor)
	require("subject = $%d", storableSubject(q.Subject))
	if q.Search != "" {
		require(`search LIKE $%d ESCAPE '\'`, "%"+likeEscaper.Replace(q.Search)+"%")
	}
	if err := s.Scan(ctx, "SELECT count(*) FROM tollgate_audit"+where, args, &total); err != nil {
		return nil, 0, err
	}

	require("id < $%d", q.Before)
	type listedRow struct {
		eventRow
		FormerAccount bool `db:"former_account"`
	}
	query := fmt.Sprintf("SELECT %s, %s AS former_account FROM tollgate_audit entry%s ORDER BY id DESC LIMIT %d",
		strings.Join(table.Without("search").Columns(), ", "), ofFormerAccount, where, q.Limit)
	err := database.Each(ctx, s, query, args, func(row *listedRow) error {
		e := row.event()
		e.FormerAccount = row.FormerAccount
		events = append(events, e)
		return nil
	})
	return events, total, err
}
