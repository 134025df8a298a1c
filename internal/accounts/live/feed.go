package live

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// changesPerQuery bounds the change ids in one query of the feed.
const changesPerQuery = 1000

var errOtherDatabase = errors.New("its address now leads to another database than the one that this replica loaded; restart the replica if that is meant")

// syncOutcome is how a reading of the database went. number counts them as they begin.
type syncOutcome struct {
	number int64
	head   Head
	err    error
}

// feed is what a [Copy] knows of its readings of the database.
type feed struct {
	// begun counts the readings that SyncHead has begun, and last is the latest that has ended.
	begun atomic.Int64
	last  atomic.Pointer[syncOutcome]

	// mu is held to write the state, and for the fields below.
	mu sync.Mutex
	// at is the position of the latest change in the state.
	at Position
	// databaseID is that of the database that was loaded, or "" before the first load.
	databaseID string
}

// isAt reports whether the copy is loaded, and has every change up to a head.
func (f *feed) isAt(h Head) bool { return f.databaseID != "" && h.Latest == f.at }

// Position returns that of the latest change in the copy.
func (c *Copy) Position() Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at
}

// Sync brings in every change that was committed before it was called.
func (c *Copy) Sync(ctx context.Context) error {
	if c.db == nil {
		return nil
	}
	_, err := c.SyncHead(ctx)
	return err
}

// SyncHead is [Copy.Sync] for a writer, which also needs the database's head.
func (c *Copy) SyncHead(ctx context.Context) (Head, error) {
	begunBefore := c.begun.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Callers that waited together share one reading, or a hung database would fail them one by one.
	if last := c.last.Load(); last.number > begunBefore {
		return last.head, last.err
	}

	outcome := &syncOutcome{number: c.begun.Add(1)}
	outcome.head, outcome.err = c.checkedHead(ctx, &c.db.Session)
	if outcome.err == nil && !c.isAt(outcome.head) {
		outcome.err = c.db.Read(ctx, func(s *database.Session) (err error) {
			outcome.head, err = c.catchUp(ctx, s)
			return err
		})
	}
	if outcome.err == nil {
		c.State().prune(SecondsOf(outcome.head.Now.Time()))
	}
	c.last.Store(outcome)
	return outcome.head, outcome.err
}

// SyncIn is [Copy.SyncHead] inside a transaction that holds the writers' lock and has written nothing.
func (c *Copy) SyncIn(ctx context.Context, tx *database.Tx) (Head, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.catchUp(ctx, &tx.Session)
}

// ApplyOwn takes in the change with an id, which this replica has just committed after a position,
// unless the feed has brought it already. It needs no answer from the database.
func (c *Copy) ApplyOwn(after Position, changeID int64, change []*Records) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at != after {
		return
	}
	for _, records := range change {
		c.State().apply(records)
	}
	c.at = after.Next(changeID)
}

// checkedHead asks the database for its head. It fails if that is not the database that was loaded.
func (c *Copy) checkedHead(ctx context.Context, s *database.Session) (Head, error) {
	h, err := readHead(ctx, s, c.at)
	isOtherDatabase := c.databaseID != "" && h.DatabaseID != c.databaseID
	if err == nil && isOtherDatabase {
		err = errOtherDatabase
	}
	return h, err
}

// catchUp reads what the copy lacks, in a session under which the database does not change.
func (c *Copy) catchUp(ctx context.Context, s *database.Session) (Head, error) {
	h, err := c.checkedHead(ctx, s)
	isFirstLoad := c.databaseID == ""
	lacksOurLatest := h.IDAtOurVersion != c.at.ChangeID
	switch {
	case err != nil || c.isAt(h):
		return h, err
	case isFirstLoad:
		err = c.readAll(ctx, s)
	case lacksOurLatest:
		c.log.Error("the database has lost changes that it had confirmed, as after a restore; this replica now follows what it holds",
			"database", c.db, "version_seen", c.at.Version, "version_now", h.Latest.Version)
		err = c.readAll(ctx, s)
	default:
		err = c.readChanges(ctx, s)
	}
	if err == nil {
		c.at, c.databaseID = h.Latest, h.DatabaseID
	}
	return h, err
}

// readAll replaces the state. Requests use the old one until the new one is whole.
func (c *Copy) readAll(ctx context.Context, s *database.Session) error {
	fresh := &State{clock: c.clock, log: c.log}
	if err := ReadAll(ctx, s, applyTo(fresh)); err != nil {
		return err
	}
	c.state.Store(fresh)
	return nil
}

// readChanges applies the rows that were written after the copy's position. If
// it fails halfway, the next call applies them again, which does no harm.
func (c *Copy) readChanges(ctx context.Context, s *database.Session) error {
	ids, err := database.Column[int64](ctx, s, "SELECT id FROM tollgate_changes WHERE version > $1 ORDER BY version", c.at.Version)
	if err != nil {
		return err
	}
	// The ids are spelt out and not joined. After a large import nearly all rows
	// have one id, and PostgreSQL would answer a join by reading them all.
	for some := range slices.Chunk(ids, changesPerQuery) {
		texts := make([]string, len(some))
		for i, id := range some {
			texts[i] = strconv.FormatInt(id, 10)
		}
		where := " WHERE change_id IN (" + strings.Join(texts, ", ") + ")"
		if err := readWhere(ctx, s, where, applyTo(c.State())); err != nil {
			return err
		}
	}
	return nil
}

// applyTo returns a function for [ReadAll] that puts each part into a state.
func applyTo(s *State) func(*Records) error {
	return func(records *Records) error {
		s.apply(records)
		return nil
	}
}
