package accounts

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// pollInterval is how often a replica asks for the latest version: one small query.
const pollInterval = 250 * time.Millisecond

// Options configure a [Registry].
type Options struct {
	// Database must be migrated before the first [Registry.Sync]. If it is nil there
	// are only the rules' accounts, and NoDatabase tells callers how to get one.
	Database   *database.DB
	NoDatabase string
	// Rules returns the rules in force.
	Rules func() *descriptors.Rules
	// Usage must fail when it cannot reach the shared usage, not fall back.
	Usage ratelimit.Store
	Clock clock.Clock
	Log   *slog.Logger
}

// Registry is one replica's copy of the accounts, and the way to change them.
type Registry struct {
	options Options
	feed    feed
	// ledger is nil if there is no database.
	ledger Ledger
	// serving is set once the copy may answer for keys. It never turns false.
	serving atomic.Bool
	// strands is set while the rules strand stored data.
	strands atomic.Bool
	// refresh asks Run for a poll at once, and takes a channel to close after it.
	refresh chan chan struct{}
	// exporting has an item while an export runs.
	exporting chan struct{}
	// recentUses says when keys were last used, until that is in the database.
	recentUses recentUses
}

// New returns a registry that has loaded nothing. Call [Registry.Sync] until it
// succeeds, then [Registry.Serve], and then [Registry.Run].
func New(options Options) *Registry {
	r := &Registry{options: options, refresh: make(chan chan struct{}), exporting: make(chan struct{}, 1)}
	r.feed.init(options.Database, options.Clock, options.Log)
	return r
}

func (r *Registry) state() *state { return r.feed.state.Load() }

// Sync brings the copy up to date with the database.
func (r *Registry) Sync(ctx context.Context) error {
	if r.options.Database == nil {
		return nil
	}
	_, err := r.feed.sync(ctx)
	return err
}

// Serve lets the copy answer requests and the admin API. Until then no key is
// admitted or called unknown.
func (r *Registry) Serve() { r.serving.Store(true) }

// Loaded reports whether [Registry.Serve] has been called.
func (r *Registry) Loaded() bool { return r.serving.Load() }

// Following reports whether the accounts are loaded and changes made elsewhere are arriving.
func (r *Registry) Following() bool { return r.Loaded() && r.Err() == nil }

// Err returns why the database could not be read the last time, or nil.
func (r *Registry) Err() error { return r.feed.last.Load().err }

// In implements [descriptors.Live].
func (r *Registry) In(name string) (descriptors.LiveDomain, bool) {
	if !r.Loaded() {
		return nil, false
	}
	return stored{r}.In(name)
}

// Run follows the database until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	if r.options.Database == nil {
		return
	}
	// Those that write have their own goroutines, since they may wait for other writers.
	var writers sync.WaitGroup
	writers.Go(func() { r.watchTiers(ctx) })
	writers.Go(func() { r.keepSavingUses(ctx) })
	r.poll(ctx)
	writers.Wait()
}

// poll syncs at each tick, and when Refresh asks. It logs when the database goes and comes back.
func (r *Registry) poll(ctx context.Context) {
	failing := false
	ticks := time.Tick(pollInterval)
	for {
		var waiter chan struct{}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case waiter = <-r.refresh:
		}
		err := r.Sync(ctx)
		if waiter != nil {
			close(waiter)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil && !failing:
			r.options.Log.Error("cannot read the database; keys go on working from memory, and changes fail",
				"database", r.options.Database, "cause", err)
		case err == nil && failing:
			r.options.Log.Info("the database is back, and the accounts are up to date")
		}
		failing = err != nil
	}
}

// Refresh brings in the changes made through other replicas. It waits for them no
// longer than pollInterval.
func (r *Registry) Refresh(ctx context.Context) {
	if r.options.Database == nil || !r.Following() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	done := make(chan struct{})
	select {
	case r.refresh <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// needDatabase returns why a call that needs the database cannot be made, or nil.
func (r *Registry) needDatabase() error {
	switch {
	case r.options.Database == nil:
		return refuse(Conflict, "", "this needs a database, and this replica has none: "+r.options.NoDatabase)
	case !r.Loaded():
		return errNotLoaded
	}
	return nil
}
