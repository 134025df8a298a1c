package ratelimit

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// FallbackOptions configure a [Fallback].
type FallbackOptions struct {
	// Replicas returns how many processes share the store. Nil means one.
	Replicas func() int
	// MaxKeys bounds the usage kept in memory, as in [MemoryOptions].
	MaxKeys int
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// Fallback is a [Store] that keeps limiting when a shared store fails. It
// remembers the usage that it last saw there, and from that point admits this
// replica's share of what is left. Such results are marked Degraded.
//
// What it admits is never written back: the shared store may already have
// charged a call that it failed to answer.
type Fallback struct {
	shared  Store
	options FallbackOptions

	mu    sync.Mutex
	table *table
	// skew is how far the shared store's clock is ahead of ours.
	skew Time
}

// flapTime is how long usage that was admitted alone overrules the shared store's.
// For ever would hold an old outage against a client whose usage has been reset.
const flapTime = Time(time.Minute / time.Microsecond)

// NewFallback wraps shared.
func NewFallback(shared Store, options FallbackOptions) *Fallback {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Replicas == nil {
		options.Replicas = func() int { return 1 }
	}
	return &Fallback{shared: shared, options: options, table: newTable(cmp.Or(options.MaxKeys, DefaultMaxKeys))}
}

// Spend implements [Store]. It fails only if ctx has ended, when nobody is
// waiting for the verdict.
func (f *Fallback) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	if len(charges) > 0 && charges[0].Op == Undo && charges[0].Undoes.Degraded {
		// The shared store never had this cost.
		return f.spendAlone(ctx, charges), nil
	}
	results, err := f.Strict().Spend(ctx, charges)
	if err == nil || ctx.Err() != nil {
		return results, err
	}
	return f.spendAlone(ctx, charges), nil
}

// Drops returns how many usages this replica has forgotten for want of room.
func (f *Fallback) Drops() Drops {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.table.dropped
}

// Strict returns a store that fails when the shared one does. What it sees or
// sets there is remembered all the same.
func (f *Fallback) Strict() Store { return strict{f} }

type strict struct{ *Fallback }

func (s strict) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	results, err := s.shared.Spend(ctx, charges)
	if err == nil {
		s.remember(charges, results)
	}
	return results, err
}

func (f *Fallback) remember(charges []Charge, results []Result) {
	if len(results) == 0 || results[0].Remembered {
		return
	}
	now := TimeOf(f.options.Now())
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range charges {
		c, seen := &charges[i], &results[i]
		f.skew = seen.At - now
		if !f.knowsBetter(c, seen) {
			f.table.put(c, seen, false)
		}
	}
}

// knowsBetter reports whether the usage in memory should stay, although the
// shared store has shown another. Answers overtake each other, and what was
// admitted alone must outlive a store that comes and goes. So only a
// deliberate change lowers usage.
func (f *Fallback) knowsBetter(c *Charge, seen *Result) bool {
	own := f.table.get(c, seen.At)
	if c.Op != Spend || own.usage == "" || own.usage == seen.Usage {
		return false
	}
	fromOutage := own.unshared && seen.At < own.written+flapTime
	if !fromOutage && own.written < seen.At {
		return false
	}
	ours, theirs := Cell{Usage: own.usage}, Cell{Usage: seen.Usage}
	return ours.exceeds(&theirs, c, seen.At)
}

func (f *Fallback) spendAlone(ctx context.Context, charges []Charge) []Result {
	step := Step{Patience: Patience(ctx), Weight: f.options.Replicas()}
	f.mu.Lock()
	defer f.mu.Unlock()
	step.Now = TimeOf(f.options.Now()) + f.skew
	results := f.table.spend(step, charges)
	for i := range results {
		results[i].Degraded = true
		// A refusal keeps the usage behind it fresh, however long the outage.
		if !results[i].Fits() {
			f.table.put(&charges[i], &results[i], true)
		}
	}
	return results
}
