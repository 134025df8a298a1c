package accounts

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// Event is one entry of the audit trail. It has nothing to do with the events of package engine.
type Event struct {
	// ID sorts by time.
	ID      string    `json:"id"`
	At      time.Time `json:"at"`
	Action  string    `json:"action" enum:"account.create,account.update,account.delete,key.create,key.update,key.revoke,tier.override,tier.revert,limit.override,limit.revert,token.create,token.revoke,range.put,range.delete,credit.grant,usage.set,import,restore,upgrade"`
	Domain  string    `json:"domain,omitempty"`
	Subject string    `json:"subject,omitempty" doc:"The name of the thing that was changed."`
	Kind    string    `json:"kind,omitempty" doc:"What the subject is: account, tier, limit, rule, range or token."`
	// FormerAccount is worked out when the trail is listed.
	FormerAccount bool `json:"former_account,omitempty" doc:"It is of an account that has been deleted, and not of a later one with the same id."`
	Actor
	Before json.RawMessage `json:"before,omitempty" doc:"The thing as it was. A deleted account also has keys, the ids of those that were revoked with it."`
	After  json.RawMessage `json:"after,omitempty" doc:"The thing as it became. An account that an import or a restore created also has keys, the ids of its keys."`
}

var auditTable = database.Table{
	Name: "tollgate_audit", Key: []string{"id"}, KeepOld: true,
	Values: []string{"at", "action", "domain", "subject", "kind", "actor", "channel", "address", "before_json", "after_json", "search"},
}

const eventColumns = "id, at, action, domain, subject, kind, actor, channel, address, before_json, after_json"

const selectEvents = "SELECT " + eventColumns + ", FALSE FROM tollgate_audit"

// selectMarkedEvents also tells whether an entry's account was deleted by the entry's own
// change or a later one. The first 14 digits of an id are the time of its change.
const selectMarkedEvents = "SELECT " + eventColumns + `, kind = 'account' AND EXISTS (
	SELECT 1 FROM tollgate_audit deletion
	WHERE deletion.action = 'account.delete' AND deletion.domain = entry.domain AND deletion.subject = entry.subject
	AND substr(deletion.id, 1, 14) >= substr(entry.id, 1, 14)
) FROM tollgate_audit entry`

// maxSubjectBytes keeps a rule's long label within what PostgreSQL can index.
const maxSubjectBytes = 2000

// storable returns text that both engines take: valid UTF-8 with no NUL.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func storableSubject(subject string) string {
	return storable(subject[:min(len(subject), maxSubjectBytes)])
}

// writeEvents adds entries to the audit trail. One whose id is there already is skipped.
func writeEvents(ctx context.Context, tx *database.Tx, events iter.Seq[Event]) error {
	rows := tx.Upsert(auditTable)
	for e := range events {
		action, subject := storable(e.Action), storableSubject(e.Subject)
		kind, search := e.index()
		err := rows.Add(ctx, e.ID, e.At.Unix(), action, storable(e.Domain), subject, storable(kind),
			storable(e.Name), storable(string(e.Channel)), storable(e.Address), storable(string(e.Before)), storable(string(e.After)), search)
		if err != nil {
			return err
		}
	}
	return rows.Flush(ctx)
}

// scanEvent reads a row of selectEvents or selectMarkedEvents.
func scanEvent(row *sql.Rows) (e Event, err error) {
	var at int64
	var before, after string
	err = row.Scan(&e.ID, &at, &e.Action, &e.Domain, &e.Subject, &e.Kind, &e.Name, &e.Channel, &e.Address, &before, &after, &e.FormerAccount)
	e.At, e.Before, e.After = time.Unix(at, 0).UTC(), json.RawMessage(before), json.RawMessage(after)
	return e, err
}

// auditEntries yields all that a change by an actor adds to the trail.
func (c *change) auditEntries(actor Actor) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for _, e := range c.history {
			if !yield(e) {
				return
			}
		}
		count := 0
		add := func(e Event) bool {
			e.ID, e.At, e.Actor = c.eventID(count), c.stamp.Time(), actor
			count++
			return yield(e)
		}
		if c.itemized {
			wantsMore := c.itemize(add)
			if !wantsMore {
				return
			}
		}
		for _, e := range c.events {
			if !add(e) {
				return
			}
		}
	}
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// AuditFilter chooses entries of the audit trail. Each field that is not "" must match.
type AuditFilter struct{ Domain, Subject, Kind, Actor string }

// Audit lists changes, newest first.
func (r *Registry) Audit(ctx context.Context, filter AuditFilter, q Query) (Page[Event], error) {
	if err := r.needDatabase(); err != nil {
		return Page[Event]{}, err
	}
	q = q.normalized()
	where, args := " WHERE TRUE", []any{}
	// require adds a condition on a value to the query, unless the value is "".
	require := func(condition, value string) {
		if value != "" {
			args = append(args, storable(value))
			where += " AND " + fmt.Sprintf(condition, len(args))
		}
	}
	require("domain = $%d", filter.Domain)
	require("kind = $%d", filter.Kind)
	require("actor = $%d", CleanName(filter.Actor))
	require("subject = $%d", storableSubject(CleanName(filter.Subject)))
	if q.Search != "" {
		require(`search LIKE $%d ESCAPE '\'`, "%"+likeEscaper.Replace(q.Search)+"%")
	}

	db, page := r.options.Database, Page[Event]{Items: []Event{}}
	if err := db.Scan(ctx, "SELECT count(*) FROM tollgate_audit"+where, args, &page.Total); err != nil {
		return page, readFailed(db, err)
	}
	require("id < $%d", q.After)
	// One more than a page tells whether another follows.
	query := fmt.Sprintf("%s%s ORDER BY id DESC LIMIT %d", selectMarkedEvents, where, q.Limit+1)
	err := db.Query(ctx, query, args, func(row *sql.Rows) error {
		e, err := scanEvent(row)
		page.Items = append(page.Items, e)
		return err
	})
	if err != nil {
		return page, readFailed(db, err)
	}
	if len(page.Items) > q.Limit {
		page.Items = page.Items[:q.Limit]
		page.Next = page.Items[q.Limit-1].ID
	}
	return page, nil
}

// unknownEvents returns those of the events that the trail lacks.
func (r *Registry) unknownEvents(ctx context.Context, events []Event) (unknown []Event, err error) {
	db := r.options.Database
	for some := range slices.Chunk(events, recordsPerPart) {
		ids, known := make([]any, len(some)), map[string]bool{}
		for i, e := range some {
			ids[i] = e.ID
		}
		err := db.Query(ctx, "SELECT id FROM tollgate_audit WHERE id IN ("+db.Placeholders(len(ids))+")", ids, func(row *sql.Rows) error {
			var id string
			err := row.Scan(&id)
			known[id] = true
			return err
		})
		if err != nil {
			return nil, readFailed(db, err)
		}
		for _, e := range some {
			if !known[e.ID] {
				unknown = append(unknown, e)
			}
		}
	}
	return unknown, nil
}
