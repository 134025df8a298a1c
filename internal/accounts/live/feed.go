package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// changesPerQuery bounds the change ids in one query of the feed.
const changesPerQuery = 1000

var (
	errOtherDatabase = errors.New("its address now leads to another database than the one that this replica loaded; restart the replica if that is meant")
	// errCannotFollow means that the history of changes does not lead on from the copy. It has lost some, or has been pruned.
	errCannotFollow = errors.New("this replica must first read the accounts anew")
)

// syncOutcome is how a reading of the database went. number counts them as they begin.
type syncOutcome struct {
	number int64
	err    error
}

// progress is how far a copy has followed its database.
type progress struct {
	// databaseID is that of the database that was loaded, or "" before the first load.
	databaseID string
	// at is the position up to which the state has every change.
	at Position
	// begun is the latest position of which it may have any row. It is past at after a reading that failed halfway.
	begun Position
}

// isAt reports whether the copy is loaded, and has just the changes up to a head.
func (p *progress) isAt(h Head) bool {
	return p.databaseID != "" && p.at == h.Latest && p.begun == h.Latest
}

// check fails if a head is not that of the database that was loaded.
func (p *progress) check(h Head) error {
	if p.databaseID != "" && h.DatabaseID != p.databaseID {
		return errOtherDatabase
	}
	return nil
}

// feed is what a [Copy] knows of its readings of the database. No lock is held just to ask
// for the head, so a change does not wait for the answer to a poll.
type feed struct {
	// readings counts those that have begun, and last is the latest of them that has ended.
	readings atomic.Int64
	last     atomic.Pointer[syncOutcome]

	// loading is held to read the whole database.
	loading sync.Mutex
	// successor is the copy that is to replace this one's state, while a reload is under way.
	successor atomic.Pointer[Copy]

	// mu is held to write the state and progress.
	mu       sync.Mutex
	progress atomic.Pointer[progress]
}

// Position returns that of the latest change in the copy.
func (c *Copy) Position() Position { return c.progress.Load().at }

// moveTo notes that the state has just the changes up to a position. The caller holds mu.
func (c *Copy) moveTo(databaseID string, at Position) {
	c.progress.Store(&progress{databaseID: databaseID, at: at, begun: at})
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
	number := c.readings.Add(1)
	h, err := c.catchUpOrReload(ctx)
	c.noteOutcome(number, h, err)
	return h, err
}

// poll is [Copy.Sync] for when there is seldom anything new. It then takes one small query, and no transaction.
func (c *Copy) poll(ctx context.Context) error {
	number := c.readings.Add(1)
	h, err := readHead(ctx, &c.db.Session)
	if p := c.progress.Load(); err == nil && (!p.isAt(h) || p.check(h) != nil) {
		return c.Sync(ctx)
	}
	c.noteOutcome(number, h, err)
	return err
}

// noteOutcome keeps how a reading went, unless a later one has ended already.
func (c *Copy) noteOutcome(number int64, h Head, err error) {
	if err == nil {
		c.successor.Store(nil)
		c.State().prune(SecondsOf(h.Now.Time()))
	}
	for last := c.last.Load(); last.number < number; last = c.last.Load() {
		c.last.CompareAndSwap(last, &syncOutcome{number, err})
	}
}

// SyncIn is [Copy.SyncHead] inside a transaction that holds the writers' lock and has written nothing.
// If only SyncHead can bring the copy up to date, it fails with [database.ErrBusy].
func (c *Copy) SyncIn(ctx context.Context, tx *database.Tx) (Head, error) {
	h, err := c.catchUp(ctx, &tx.Session)
	if errors.Is(err, errCannotFollow) || err == nil && !c.progress.Load().isAt(h) {
		return h, fmt.Errorf("%w: %w", database.ErrBusy, errCannotFollow)
	}
	if err == nil {
		c.State().prune(SecondsOf(h.Now.Time()))
	}
	return h, err
}

// AwaitReading waits until the copy has the changes that it is reading just now, if there are any.
func (c *Copy) AwaitReading() {
	c.mu.Lock()
	defer c.mu.Unlock()
}

// ApplyOwn takes in the change with an id, which this replica has just committed after a position,
// unless the feed has brought it already. It needs no answer from the database.
func (c *Copy) ApplyOwn(after Position, changeID int64, change []*Records) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, own := c.progress.Load(), after.Next(changeID)
	if hasLaterRows := p.begun != after && p.begun != own; p.at != after || hasLaterRows {
		return
	}
	for _, records := range change {
		c.State().apply(records)
	}
	c.moveTo(p.databaseID, own)
}

// catchUpOrReload reads the changes that the copy lacks, or else the whole database.
func (c *Copy) catchUpOrReload(ctx context.Context) (Head, error) {
	if isLoaded := c.progress.Load().databaseID != ""; isLoaded {
		if h, err := c.inSnapshot(ctx, c.catchUp); !errors.Is(err, errCannotFollow) {
			return h, err
		}
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	// Another call may have done the work meanwhile.
	if c.progress.Load().databaseID == "" {
		return c.inSnapshot(ctx, c.load)
	}
	h, err := c.inSnapshot(ctx, c.catchUp)
	if errors.Is(err, errCannotFollow) {
		return c.reload(ctx, h)
	}
	return h, err
}

// inSnapshot calls read with a session under which the database does not change.
func (c *Copy) inSnapshot(ctx context.Context, read func(context.Context, *database.Session) (Head, error)) (h Head, _ error) {
	err := c.db.ReadPromptly(ctx, func(s *database.Session) (err error) {
		h, err = read(ctx, s)
		return err
	})
	return h, err
}

// load reads everything into a copy that has nothing, in a session under which the database does not change.
func (c *Copy) load(ctx context.Context, s *database.Session) (Head, error) {
	h, err := readHead(ctx, s)
	if err != nil {
		return h, err
	}
	// Rows that came later would belong to no new change, so the copy would never read them.
	if err := s.CheckFinished(ctx, tableNames()...); err != nil {
		return h, err
	}
	fresh := &State{clock: c.clock, log: c.log}
	if err := ReadAll(ctx, s, applyTo(fresh)); err != nil {
		return h, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Store(fresh)
	c.moveTo(h.DatabaseID, h.Latest)
	return h, nil
}

// catchUp reads the changes that the copy lacks, in a session under which the database does not change.
func (c *Copy) catchUp(ctx context.Context, s *database.Session) (Head, error) {
	before := c.progress.Load()
	h, known, err := readHistory(ctx, s, before.at)
	if err != nil {
		return h, err
	}
	if err := before.check(h); err != nil {
		return h, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.progress.Load()
	if wasOvertaken := p.at != before.at && p.at.Version > h.Latest.Version; wasOvertaken || p.isAt(h) {
		return h, nil
	}
	missing, leadsOn := known.after(p.at)
	if _, hasBegun := known.after(p.begun); !leadsOn || !hasBegun {
		return h, errCannotFollow
	}
	c.progress.Store(&progress{databaseID: p.databaseID, at: p.at, begun: h.Latest})
	if err := c.readChanges(ctx, s, missing); err != nil {
		return h, err
	}
	c.moveTo(p.databaseID, h.Latest)
	return h, nil
}

// readChanges applies the rows that some changes wrote. If it fails halfway,
// the next call applies them again, which does no harm.
func (c *Copy) readChanges(ctx context.Context, s *database.Session, changes []Position) error {
	// The ids are spelt out and not joined. After a large import nearly all rows
	// have one id, and PostgreSQL would answer a join by reading them all.
	for some := range slices.Chunk(changes, changesPerQuery) {
		ids := make([]string, len(some))
		for i, change := range some {
			ids[i] = strconv.FormatInt(change.ChangeID, 10)
		}
		where := " WHERE change_id IN (" + strings.Join(ids, ", ") + ")"
		if err := s.QueryAll(ctx, queriesWhere(where, applyTo(c.State()))...); err != nil {
			return err
		}
	}
	return nil
}

// reload replaces the state with all that the database holds, whose head was h. Requests
// use the old state until the new one is whole, and has been through [Copy.BeforeReload].
func (c *Copy) reload(ctx context.Context, h Head) (Head, error) {
	before, next := c.progress.Load(), c.successor.Load()
	if next == nil {
		if wasPruned := h.Latest.Version-before.at.Version >= keptChanges; wasPruned {
			c.log.Warn("this replica is behind the oldest change that the database keeps, so it reads all accounts anew",
				"database", c.db, "version_seen", before.at.Version, "version_now", h.Latest.Version)
		} else {
			c.log.Error("the database has lost changes, as after a failover or a restore; this replica makes its revocations again, and follows the rest",
				"database", c.db, "version_seen", before.at.Version, "version_now", h.Latest.Version)
		}
		next = New(c.db, c.clock, c.log)
		next.BeforeReload = c.BeforeReload
		c.successor.Store(next)
	}
	h, err := next.SyncHead(ctx)
	if err != nil {
		return h, err
	}
	if err := before.check(h); err != nil {
		c.successor.Store(nil)
		return h, err
	}
	if err := c.BeforeReload(ctx, c.State(), next); err != nil {
		return h, err
	}
	if h, err = next.SyncHead(ctx); err != nil {
		return h, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if gotALateCommit := c.progress.Load() != before; gotALateCommit {
		return h, fmt.Errorf("%w: %w", database.ErrBusy, errCannotFollow)
	}
	c.state.Store(next.State())
	c.progress.Store(next.progress.Load())
	c.successor.Store(nil)
	return h, nil
}

// applyTo returns a function for [ReadAll] that puts each part into a state.
func applyTo(s *State) func(*Records) error {
	return func(records *Records) error {
		s.apply(records)
		return nil
	}
}
