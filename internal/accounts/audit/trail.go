package audit

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// eventsPerPart bounds the entries in one query, and in a line of a backup.
const eventsPerPart = 1000

// eventRow is an [Event] as it is stored.
type eventRow struct {
	ID      string `db:"id"`
	At      int64  `db:"at"`
	Action  string `db:"action"`
	Domain  string `db:"domain"`
	Subject string `db:"subject"`
	Kind    string `db:"kind"`
	Actor   string `db:"actor"`
	Channel string `db:"channel"`
	Address string `db:"address"`
	Before  string `db:"before_json"`
	After   string `db:"after_json"`
	Search  string `db:"search"`
}

var table = database.Table[eventRow]{Name: "tollgate_audit", Key: []string{"id"}, KeepOld: true}

// maxSubjectBytes keeps a rule's long label within what PostgreSQL can index.
const maxSubjectBytes = 2000

func storableSubject(subject string) string {
	return database.Storable(subject[:min(len(subject), maxSubjectBytes)])
}

func (e Event) row() *eventRow {
	storable := database.Storable
	kind, search := e.index()
	return &eventRow{
		ID: e.ID, At: e.At.Unix(), Action: storable(e.Action),
		Domain: storable(e.Domain), Subject: storableSubject(e.Subject), Kind: storable(kind),
		Actor: storable(e.Name), Channel: storable(string(e.Channel)), Address: storable(e.Address),
		Before: storable(string(e.Before)), After: storable(string(e.After)), Search: search,
	}
}

func (r *eventRow) event() Event {
	return Event{
		ID: r.ID, At: time.Unix(r.At, 0).UTC(), Action: r.Action, Domain: r.Domain, Subject: r.Subject, Kind: r.Kind,
		Actor:  Actor{Name: r.Actor, Channel: Channel(r.Channel), Address: r.Address},
		Before: json.RawMessage(r.Before), After: json.RawMessage(r.After),
	}
}

// Write adds entries to the trail. One whose id is there already is skipped.
func Write(ctx context.Context, tx *database.Tx, events iter.Seq[Event]) error {
	rows := database.NewUpserter(tx, table)
	for e := range events {
		if err := rows.Add(ctx, e.row()); err != nil {
			return err
		}
	}
	return rows.Flush(ctx)
}

// ReadAll passes the whole trail, oldest first, in parts to the function each, which must not keep them.
// The entries have no Kind, since [Write] works that out again.
func ReadAll(ctx context.Context, s *database.Session, each func([]Event) error) error {
	var part []Event
	query := table.Without("kind").Without("search").Select() + " ORDER BY id"
	err := database.Each(ctx, s, query, nil, func(row *eventRow) error {
		part = append(part, row.event())
		if len(part) < eventsPerPart {
			return nil
		}
		err := each(part)
		part = part[:0]
		return err
	})
	if err != nil || len(part) == 0 {
		return err
	}
	return each(part)
}

// Unknown returns those of the entries that the trail lacks.
func Unknown(ctx context.Context, s *database.Session, events []Event) (unknown []Event, _ error) {
	for some := range slices.Chunk(events, eventsPerPart) {
		ids := make([]any, len(some))
		for i, e := range some {
			ids[i] = e.ID
		}
		known, err := database.Column[string](ctx, s, "SELECT id FROM tollgate_audit WHERE id IN ("+s.Placeholders(len(ids))+")", ids...)
		if err != nil {
			return nil, err
		}
		slices.Sort(known)
		for _, e := range some {
			if _, isKnown := slices.BinarySearch(known, e.ID); !isKnown {
				unknown = append(unknown, e)
			}
		}
	}
	return unknown, nil
}

// WasResumed reports whether the trail has the end of a suspension of an account, after a time.
func WasResumed(ctx context.Context, s *database.Session, domain, account string, after time.Time) (resumed bool, _ error) {
	query := table.Select() + " WHERE subject = $1 AND domain = $2 AND action IN ('account.update', 'account.delete') AND id > $3"
	err := database.Each(ctx, s, query, []any{storableSubject(account), domain, NewID(after, 0, 0)}, func(row *eventRow) error {
		e := row.event()
		resumed = resumed || factsOf(e.Before).Suspended && !factsOf(e.After).Suspended
		return nil
	})
	return resumed, err
}
