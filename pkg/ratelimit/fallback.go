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
	results, err := f.Strict().Spend(ctx, charges)
	if err == nil || ctx.Err() != nil {
		return results, err
	}
	return f.spendAlone(ctx, charges), nil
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
		id := f.table.fingerprint(c.Key)
		// Answers overtake each other, and what was admitted alone must outlive
		// a store that comes and goes, so only a deliberate change lowers usage.
		if own := f.table.get(id, seen.At); c.Op == Spend && own.usage.At != 0 {
			level := func(u Usage) Amount { return c.Limit.level(c.Limit.advance(u, seen.At), seen.At) }
			if (own.unshared && seen.At < own.written+flapTime || own.written >= seen.At) && level(own.usage) > level(seen.Usage) {
				continue
			}
		}
		f.table.put(id, &c.Limit, seen, false)
	}
}

func (f *Fallback) spendAlone(ctx context.Context, charges []Charge) []Result {
	step := Step{Patience: Patience(ctx), Weight: f.options.Replicas()}
	f.mu.Lock()
	defer f.mu.Unlock()
	step.Now = TimeOf(f.options.Now()) + f.skew
	results := f.table.spend(step, charges)
	for i := range results {
		// A refusal keeps the usage behind it fresh, however long the outage.
		if results[i].Degraded = true; !results[i].Fits() && results[i].Usage.At != 0 {
			f.table.put(f.table.fingerprint(charges[i].Key), &charges[i].Limit, &results[i], true)
		}
	}
	return results
}
