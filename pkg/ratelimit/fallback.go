package ratelimit

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Mode is how a [Fallback] decides without the shared store.
type Mode uint8

// The modes. In the last two Spend fails, and its caller acts on the mode.
const (
	// Share admits this replica's share of what was left.
	Share Mode = iota
	// AllowAll takes every request as admitted.
	AllowAll
	// DenyAll takes every request as refused.
	DenyAll
)

// FallbackOptions configure a [Fallback].
type FallbackOptions struct {
	Mode Mode
	// Replicas returns how many processes share the store. Nil means one.
	Replicas func() int
	// MaxKeys bounds the usage kept in memory, as in [MemoryOptions], and the backlog too.
	MaxKeys int
	// OnFailure hears why a request is decided without the shared store.
	OnFailure func(cause error)
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// Fallback is a [Store] that keeps limiting when a shared store is down or
// slow, and then makes that store agree with what it decided:
//
//	this replica   the shared store       then
//	admitted       never got it, refused  the cost is charged later, once
//	refused        charged it late        the cost is given back
//	either         lost its answer        nothing, or it might be charged twice
//
// Results reached alone are marked Degraded. [Fallback.Run] must be running for
// costs to be charged later.
type Fallback struct {
	shared  Store
	options FallbackOptions
	seen    lastSeen

	// skew is how far the shared store's clock is ahead of ours, as measured at skewAt.
	skew, skewAt atomic.Int64

	// mu guards the backlog. While that is empty, no call takes it.
	mu      sync.Mutex
	backlog backlog
}

// outageWait is the longest that one of several replicas tells a client to wait
// when it refuses alone. The others may have room, or the shared store may be back.
const outageWait = 5 * time.Second

// NewFallback wraps shared.
func NewFallback(shared Store, options FallbackOptions) *Fallback {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Replicas == nil {
		options.Replicas = func() int { return 1 }
	}
	if options.OnFailure == nil {
		options.OnFailure = func(error) {}
	}
	f := &Fallback{shared: shared, options: options, seen: newLastSeen(cmp.Or(options.MaxKeys, DefaultMaxKeys))}
	f.backlog.byKey, f.backlog.maxKeys = map[string]*pendingKey{}, min(cmp.Or(options.MaxKeys, DefaultMaxKeys), maxBacklog)
	return f
}

// Spend implements [Store]. In the mode [Share] it fails only if ctx has ended,
// when nobody is waiting for the verdict.
func (f *Fallback) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	if len(charges) > 0 && charges[0].Op == Undo && charges[0].Undoes.Degraded {
		return f.undoAlone(charges), nil
	}
	if results := f.refuseSpentShare(ctx, charges); results != nil {
		return results, nil
	}
	results, err := f.shared.Spend(ctx, charges)
	if err == nil {
		f.Learn(charges, results)
		f.holdToShare(ctx, charges, results)
		return results, nil
	}

	mode := DenyAll // a request whose caller has left goes no further
	if ctx.Err() == nil {
		mode = f.options.Mode
		f.options.OnFailure(err)
	}
	verdict := f.decideAlone(ctx, charges, mode)
	admitted := chargedIn(verdict)
	Outcome(charges, nil, err, func(outcome []Result) { f.reconcile(charges, admitted, outcome) })
	if mode != Share {
		return nil, err
	}
	return verdict, nil
}

// asDecidedIn returns charges that count as the mode's verdict does. A cost
// that was already incurred counts in every mode.
func asDecidedIn(mode Mode, charges []Charge) []Charge {
	if mode == Share {
		return charges
	}
	charges = slices.Clone(charges)
	for i := range charges {
		c := &charges[i]
		switch {
		case c.Op != Spend || c.Overdraft == AlwaysOverdraw:
		case mode == AllowAll:
			c.Overdraft = AlwaysOverdraw
		default:
			c.Cost = 0
		}
	}
	return charges
}

func chargedIn(results []Result) []bool {
	charged := make([]bool, len(results))
	for i := range results {
		charged[i] = results[i].Charged
	}
	return charged
}

// Strict returns a store that fails when the shared one does. What it sees or
// sets there is remembered all the same.
func (f *Fallback) Strict() Store { return strict{f} }

type strict struct{ *Fallback }

func (s strict) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	results, err := s.shared.Spend(ctx, charges)
	Outcome(charges, results, err, func(outcome []Result) { s.Learn(charges, outcome) })
	return results, err
}

// Learn notes the usage that the shared store has shown, to this replica or to another.
func (f *Fallback) Learn(charges []Charge, results []Result) {
	f.remember(charges, results)
	if f.backlog.keys.Load() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backlog.learn(charges, results, f.now(), f.options.Replicas())
}

func (f *Fallback) remember(charges []Charge, results []Result) {
	if f.options.Mode != Share {
		return
	}
	for i := range charges {
		result := &results[i]
		if !result.fromStore() {
			continue
		}
		f.seen.put(&charges[i], result)
		if charges[i].Op == Spend {
			f.measureSkew(result.At)
		}
	}
}

// measureSkew compares the clocks, at most ten times a second.
func (f *Fallback) measureSkew(theirs Time) {
	since := theirs - Time(f.skewAt.Load())
	if max(since, -since) > micros(100*time.Millisecond) {
		f.skewAt.Store(int64(theirs))
		f.skew.Store(int64(theirs - TimeOf(f.options.Now())))
	}
}

// now is the time on the shared store's clock, as far as it is known.
func (f *Fallback) now() Time { return TimeOf(f.options.Now()) + Time(f.skew.Load()) }

// Drops returns how many usages this replica has forgotten for want of room.
func (f *Fallback) Drops() Drops { return f.seen.drops() }
