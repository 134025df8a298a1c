package live

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// PollInterval is how often a replica asks for the latest version: one small query.
const PollInterval = 250 * time.Millisecond

// Copy is one replica's copy of the database's records. It is safe for concurrent use.
type Copy struct {
	// BeforeReload is called when the copy is about to be replaced by one that was read anew, which may lack
	// changes that it knew. It may commit changes through found. If it fails, the copy stays, and it is called again.
	BeforeReload func(ctx context.Context, known *State, found *Copy) error

	// db is nil if there is no database. The copy then stays empty.
	db    *database.DB
	clock clock.Clock
	log   *slog.Logger

	// state is replaced when the whole database is read.
	state atomic.Pointer[State]
	// serving is set once the copy may answer for keys. It never turns false.
	serving atomic.Bool
	// refresh asks Follow for a poll at once, and takes a channel to close after it.
	refresh chan chan struct{}
	feed
}

// New returns a copy that has loaded nothing. Call [Copy.Sync] until it succeeds, then [Copy.Serve],
// and then [Copy.Follow]. The database may be nil, and must otherwise be migrated before the first Sync.
// The caller sets BeforeReload.
func New(db *database.DB, clock clock.Clock, log *slog.Logger) *Copy {
	c := &Copy{db: db, clock: clock, log: log, refresh: make(chan chan struct{})}
	c.state.Store(&State{clock: clock, log: log})
	c.last.Store(&syncOutcome{})
	c.progress.Store(&progress{})
	return c
}

// State returns the records in memory.
func (c *Copy) State() *State { return c.state.Load() }

// Serve lets the copy answer requests and the admin API. Until then no key is
// admitted or called unknown.
func (c *Copy) Serve() { c.serving.Store(true) }

// Loaded reports whether [Copy.Serve] has been called.
func (c *Copy) Loaded() bool { return c.serving.Load() }

// Following reports whether the accounts are loaded and changes made elsewhere are arriving.
func (c *Copy) Following() bool { return c.Loaded() && c.Err() == nil }

// Err returns why the database could not be read the last time, or nil.
func (c *Copy) Err() error { return c.last.Load().err }

// In implements [descriptors.Live].
func (c *Copy) In(name string) (descriptors.LiveDomain, bool) {
	if !c.Loaded() {
		return nil, false
	}
	return stored{c}.In(name)
}

// Stored returns the copy as live data that does not wait for [Copy.Serve]. The ledger
// needs the billing days before any key is admitted.
func (c *Copy) Stored() descriptors.Live { return stored{c} }

type stored struct{ copy *Copy }

func (s stored) In(name string) (descriptors.LiveDomain, bool) {
	if d := s.copy.State().Domain(name); d != EmptyDomain {
		return d, true
	}
	return nil, true
}

// Follow syncs at each tick, and when Refresh asks, until ctx ends. It logs when the database goes and comes back.
func (c *Copy) Follow(ctx context.Context) {
	failing := false
	ticks := time.Tick(PollInterval)
	for {
		var waiter chan struct{}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case waiter = <-c.refresh:
		}
		err := c.poll(ctx)
		if waiter != nil {
			close(waiter)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil && !failing:
			c.log.Error("cannot read the database; keys go on working from memory, and changes fail",
				"database", c.db, "cause", err)
		case err == nil && failing:
			c.log.Info("the database is back, and the accounts are up to date")
		}
		failing = err != nil
	}
}

// Refresh brings in the changes made through other replicas. It waits for them no
// longer than PollInterval.
func (c *Copy) Refresh(ctx context.Context) {
	if c.db == nil || !c.Following() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, PollInterval)
	defer cancel()
	done := make(chan struct{})
	select {
	case c.refresh <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}
