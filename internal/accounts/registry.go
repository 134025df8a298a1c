package accounts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// pollInterval is how often the journal's head is read: one small command.
	pollInterval = 250 * time.Millisecond
	// writeBackGrace is how long a new replica leaves the others to mend a Redis
	// that has just come back, before it believes what is there.
	writeBackGrace = 4 * pollInterval
	// readEntries is how many entries one command fetches.
	readEntries = 16
)

// Options configure a [Registry].
type Options struct {
	Journal journal.Journal
	// Rules returns the rules in force.
	Rules func() *descriptors.Rules
	// Usage must fail when it cannot reach the shared usage, not fall back.
	Usage ratelimit.Store
	Log   *slog.Logger
}

// Registry is one replica's copy of the live data, and the way to change it.
type Registry struct {
	options Options
	state   *state
	loaded  atomic.Bool
	// following is whether the last look at the journal succeeded.
	following atomic.Bool
	// refresh takes a channel to close after the next look.
	refresh chan chan struct{}

	// turn is held to use the journal, to write state, and for the fields below.
	turn chan struct{}
	head journal.Head
	// wrote is set if the latest entry is this replica's.
	wrote bool
	// doubted is set once a look has failed. believeAt is when the doubt ends.
	doubted   bool
	believeAt time.Time
}

// New returns a registry that has loaded nothing yet.
func New(options Options) *Registry {
	return &Registry{options: options, state: newState(), refresh: make(chan chan struct{}), turn: make(chan struct{}, 1)}
}

// In implements [descriptors.Live].
func (r *Registry) In(name string) (descriptors.LiveDomain, bool) {
	if !r.loaded.Load() {
		return nil, false
	}
	if d := (*r.state.domains.Load())[name]; d != nil {
		return d, true
	}
	return nil, true
}

// Loaded reports whether the journal has been read whole. It never turns false.
func (r *Registry) Loaded() bool { return r.loaded.Load() }

// Following reports whether changes made elsewhere are arriving.
func (r *Registry) Following() bool { return r.following.Load() }

// Sync reads what is new in the journal, and writes back what it has lost.
func (r *Registry) Sync(ctx context.Context) error {
	return r.inTurn(ctx, func() error { return r.catchUp(ctx) })
}

// Run follows the journal until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	var tiers tierWatch
	var failure error
	for ticks := time.Tick(pollInterval); ; {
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
		case ctx.Err() != nil || errors.Is(err, journal.ErrConflict):
			continue
		case err != nil && failure == nil:
			r.options.Log.Warn("cannot read the accounts; going on with those in memory", "from", r.options.Journal, "cause", err)
		case err == nil && failure != nil:
			r.options.Log.Info("accounts are up to date")
		}
		if failure = err; err == nil {
			tiers.check(ctx, r)
			r.compact(ctx)
		}
	}
}

// Refresh brings in the changes made through other replicas, if that is quick.
func (r *Registry) Refresh(ctx context.Context) {
	if !r.following.Load() {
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

func (r *Registry) inTurn(ctx context.Context, work func() error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// catchUp leaves memory and the journal holding the same, or fails.
func (r *Registry) catchUp(ctx context.Context) error {
	err := r.awaitWriteBack(ctx)
	if err == nil {
		err = r.reconcile(ctx)
	}
	if errors.Is(err, journal.ErrConflict) {
		return err
	}
	r.following.Store(err == nil)
	if err != nil {
		r.doubted, r.believeAt = true, time.Time{}
		return err
	}
	if !r.loaded.Swap(true) && r.head.Entries > 0 {
		r.options.Log.Info("accounts loaded", "from", r.options.Journal, "records", r.state.tally.records)
	}
	return nil
}

// awaitWriteBack keeps a new replica from loading a journal that the others are
// about to mend, which would lock customers out or revive keys for a moment.
func (r *Registry) awaitWriteBack(ctx context.Context) error {
	if r.loaded.Load() {
		return nil
	}
	replacing, err := r.options.Journal.Replacing(ctx)
	if err != nil {
		return err
	}
	if r.doubted && r.believeAt.IsZero() {
		r.believeAt = time.Now().Add(writeBackGrace)
	}
	if replacing || time.Now().Before(r.believeAt) {
		return journal.ErrConflict
	}
	return nil
}

func (r *Registry) reconcile(ctx context.Context) error {
	head, err := r.options.Journal.Head(ctx)
	if err != nil {
		return err
	}
	starts := []int{0}
	if head.Generation == r.head.Generation && head.Entries > r.head.Entries {
		starts = []int{r.head.Entries, 0}
	}
	for _, from := range starts {
		if head.Sum == r.state.tally.sum {
			break
		}
		if err := r.read(ctx, from, head.Entries); err != nil {
			return err
		}
	}
	r.wrote = r.wrote && head == r.head
	if head.Sum == r.state.tally.sum {
		r.head = head
		return nil
	}

	// The head is checked again as this is written, so a journal that only moved
	// on while it was read is a conflict, and of several replicas one writes.
	if err := r.replace(ctx, head, nil); err != nil {
		return err
	}
	r.options.Log.Error("ACCOUNTS WERE LOST AND ARE WRITTEN BACK: the store came back empty or older than this replica's copy; check its persistence",
		"store", r.options.Journal, "records_found", head.Records, "records_written", r.head.Records)
	return nil
}

func (r *Registry) read(ctx context.Context, from, to int) error {
	for from < to {
		entries, err := r.options.Journal.Read(ctx, from, min(readEntries, to-from))
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			var b batch
			if err := cbor.Unmarshal(entry, &b); err != nil {
				return fmt.Errorf("entry %d is damaged: %w", from+1, err)
			}
			r.state.merge(&b)
			from++
		}
	}
	return nil
}
