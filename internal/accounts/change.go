package accounts

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// change is all that one transaction writes.
type change struct {
	// id is random. Each row that the change writes carries it.
	id int64
	// stamp is the time of the change.
	stamp Stamp
	// after is the position of the change that it follows. It is set once the writers' lock is held.
	after position
	// state and rules are what it was worked out from.
	state *state
	rules *descriptors.Rules

	// records has an item for each domain that the change touches.
	records []*Records
	// events are its audit entries, which get their ids as they are written.
	events []Event
	// itemized asks for an audit entry for each record besides the events. They
	// are made as they are written, since a million would not fit in memory.
	itemized bool
	// history has audit entries from a backup or a journal, with their own ids.
	history []Event

	// replacedStamps is the sum of the stamps of the records that a large change
	// replaces. It differs if another change has written one of them.
	replacedStamps Stamp
	// recordsSeen counts the records that a large change has looked at.
	recordsSeen int
}

// newChangeID returns an id that is not 0, which stands for no change.
func newChangeID() int64 { return 1 + rand.Int64N(1<<62) }

// stampAfter returns the stamp for the next change, which is the database's time.
// That clock may be too coarse to tell two changes apart. So if the latest change has
// the same time, or one less than a second ahead, the stamp is a microsecond after it.
func stampAfter(h head) Stamp {
	ahead := h.latestAt - h.now
	if ahead >= 0 && ahead < Stamp(time.Second.Microseconds()) {
		return h.latestAt + 1
	}
	return h.now
}

// position returns the place that the change has in the history once it is committed.
func (c *change) position() position { return position{c.after.version + 1, c.id} }

func (c *change) now() Seconds { return SecondsOf(c.stamp.Time()) }

func (c *change) countRecords() (count int) {
	for _, records := range c.records {
		count += records.Count()
	}
	return count
}

func (c *change) isEmpty() bool {
	return c.countRecords() == 0 && len(c.events) == 0 && len(c.history) == 0
}

// shareLock is called for each record while a large change is worked out. Now and then
// it lets go of the copy's read lock, so that the feed can apply a revocation made elsewhere.
func (c *change) shareLock() {
	c.recordsSeen++
	if c.recordsSeen%recordsPerPart == 0 {
		c.state.mu.RUnlock()
		c.state.mu.RLock()
	}
}

// sameAs reports whether two workings of one change give the same result.
func (c *change) sameAs(other *change) bool {
	sameRecords := func(a, b *Records) bool {
		return a.Domain == b.Domain && slices.Equal(a.Tiers, b.Tiers) && slices.Equal(a.Accounts, b.Accounts) &&
			slices.Equal(a.Keys, b.Keys) && slices.Equal(a.Ranges, b.Ranges) && slices.Equal(a.Grants, b.Grants) &&
			slices.Equal(a.Limits, b.Limits) && slices.Equal(a.Tokens, b.Tokens)
	}
	replacesTheSame := c.state == other.state && c.replacedStamps == other.replacedStamps
	return replacesTheSame && slices.EqualFunc(c.records, other.records, sameRecords)
}

// eventID returns the id of the change's nth audit entry. Ids sort by time, and then by n.
func (c *change) eventID(n int) string {
	const randomBits = 1<<31 - 1
	return fmt.Sprintf("%014x%08x", int64(c.stamp), (c.id&randomBits)+int64(n))
}

// writeRows writes all but the row that gives the change its version.
func (c *change) writeRows(ctx context.Context, tx *database.Tx) error {
	for _, records := range c.records {
		for _, table := range recordTables {
			if err := table.write(ctx, tx, c.id, records); err != nil {
				return err
			}
		}
	}
	writesRanges := slices.ContainsFunc(c.records, func(r *Records) bool { return len(r.Ranges) > 0 })
	if writesRanges {
		// Ranges that ended long ago are cleared out on the way.
		err := tx.Exec(ctx, "DELETE FROM tollgate_ranges WHERE expires_at > 0 AND expires_at <= $1", int64(c.now()-rangeRetention))
		if err != nil {
			return err
		}
	}
	return writeEvents(ctx, tx, c.auditEntries(ActorOf(ctx)))
}

// writeVersion makes the change part of the feed. The writers' lock must be held.
func (c *change) writeVersion(ctx context.Context, tx *database.Tx, after position) error {
	c.after = after
	return tx.Exec(ctx, "INSERT INTO tollgate_changes (version, id, at_micros) VALUES ($1, $2, $3)", c.position().version, c.id, int64(c.stamp))
}

// edit is the part of a change that is in one domain.
type edit struct {
	view
	change *change
	stamp  Stamp
	// out collects the records to write.
	out *Records
	// copiedTiers are the tiers whose stored copy has been checked.
	copiedTiers []*descriptors.Tier
}

// edit begins the change's part in a domain. The error says that neither the rules nor the records know it.
func (c *change) edit(name string) (*edit, error) {
	v, err := newView(c.rules, c.state, name, c.now())
	e := &edit{view: v, change: c, stamp: c.stamp, out: &Records{Domain: name}}
	c.records = append(c.records, e.out)
	return e, err
}

// audit adds an audit entry to the change.
func (e *edit) audit(action, subject string, before, after json.RawMessage) {
	e.change.events = append(e.change.events, Event{Action: action, Domain: e.name, Subject: subject, Before: before, After: after})
}

func asJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // only for this package's types, which always marshal
	return text
}
