package accounts

import (
	"context"
	"encoding/json"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// change is all that one transaction writes.
type change struct {
	// id is random. Each row that the change writes carries it.
	id int64
	// stamp is the time of the change.
	stamp live.Stamp
	// after is the position of the change that it follows. It is set once the writers' lock is held.
	after live.Position
	// awaitsStandby is set for an empty change whose own commit confirms what it was worked out from.
	awaitsStandby bool
	// state and rules are what it was worked out from.
	state *live.State
	rules *descriptors.Rules

	// records has an item for each domain that the change touches.
	records []*live.Records
	// events are its audit entries, which get their ids as they are written.
	events []audit.Event
	// newKeys is set for a part of a large change, which has an audit entry for each record besides the events.
	newKeys *newKeys
	// entries counts the audit entries that have been given ids, those of earlier parts too.
	entries int
	// history has audit entries from a journal, with their own ids.
	history []audit.Event

	// replacedStamps is the sum of the stamps of the records that a large change
	// replaces. It differs if another change has written one of them.
	replacedStamps live.Stamp
	// wroteParts is set for a large change that has written anything. It keeps none of its parts' records.
	wroteParts bool
}

// newChangeID returns an id that is not 0, which stands for no change.
func newChangeID() int64 { return 1 + rand.Int64N(1<<62) }

// stampAfter returns the stamp for the next change, which is the database's time.
// That clock may be too coarse to tell two changes apart. So if the latest change has
// the same time, or one less than a second ahead, the stamp is a microsecond after it.
func stampAfter(h live.Head) live.Stamp {
	ahead := h.LatestAt - h.Now
	if isJustAhead := ahead >= 0 && ahead < live.Stamp(time.Second.Microseconds()); isJustAhead {
		return h.LatestAt + 1
	}
	return h.Now
}

func (c *change) now() live.Seconds { return live.SecondsOf(c.stamp.Time()) }

func (c *change) countRecords() (count int) {
	for _, records := range c.records {
		count += records.Count()
	}
	return count
}

func (c *change) isEmpty() bool {
	return c.countRecords() == 0 && len(c.events) == 0 && len(c.history) == 0 && !c.wroteParts
}

// writeRows writes all but the row that gives the change its version.
func (c *change) writeRows(ctx context.Context, tx *database.Tx) error {
	for _, records := range c.records {
		if err := records.Write(ctx, tx, c.id, c.now()); err != nil {
			return err
		}
	}
	return audit.Write(ctx, tx, c.auditEntries(audit.ActorOf(ctx)))
}

// auditEntries yields all that a change by an actor adds to the trail.
func (c *change) auditEntries(actor audit.Actor) iter.Seq[audit.Event] {
	return func(yield func(audit.Event) bool) {
		for _, e := range c.history {
			if !yield(e) {
				return
			}
		}
		add := func(e audit.Event) bool {
			e.ID, e.At, e.Actor = audit.NewID(c.stamp.Time(), c.id, c.entries), c.stamp.Time(), actor
			c.entries++
			return yield(e)
		}
		if c.newKeys != nil {
			if wantsMore := c.itemize(add); !wantsMore {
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

// writeVersion makes the change part of the feed. The writers' lock must be held.
func (c *change) writeVersion(ctx context.Context, tx *database.Tx, after live.Position) error {
	c.after = after
	return live.AddChange(ctx, tx, after.Next(c.id), c.stamp)
}

// edit is the part of a change that is in one domain.
type edit struct {
	view
	change *change
	stamp  live.Stamp
	// out collects the records to write.
	out *live.Records
	// copiedTiers are the tiers whose stored copy has been checked.
	copiedTiers []*descriptors.Tier
}

// edit begins the change's part in a domain. The error says that neither the rules nor the records know it.
func (c *change) edit(name string) (*edit, error) {
	v, err := newView(c.rules, c.state, name, c.now())
	e := &edit{view: v, change: c, stamp: c.stamp, out: &live.Records{Domain: name}}
	c.records = append(c.records, e.out)
	return e, err
}

// audit adds an audit entry to the change.
func (e *edit) audit(action, subject string, before, after json.RawMessage) {
	e.addEntry(audit.Event{Action: action, Subject: subject, Before: before, After: after})
}

// addEntry is audit for an entry that lacks only its domain.
func (e *edit) addEntry(entry audit.Event) {
	entry.Domain = e.name
	e.change.events = append(e.change.events, entry)
}

func asJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // only for this package's types, which always marshal
	return text
}
