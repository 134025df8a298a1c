package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// Mode is how a [Fallback] decides without the shared store.
type Mode uint8

// The modes. With AllowAll and DenyAll, Spend returns the shared store's error,
// and its caller admits or refuses the request as the mode says.
const (
	// Share admits this replica's share of what was left.
	Share Mode = iota
	// AllowAll records every request as admitted.
	AllowAll
	// DenyAll records every request as refused.
	DenyAll
)

// FallbackOptions configure a [Fallback]. The zero value is ready to use.
type FallbackOptions struct {
	Mode Mode
	// Replicas returns how many processes share the store, at least 1. Nil means one.
	Replicas func() int
	// MaxKeys bounds the usage kept in memory, as in [MemoryOptions], and the backlog too.
	MaxKeys int
	// OnFailure is called with the reason whenever a request is decided without the shared store.
	OnFailure func(cause error)
	// Clock is this replica's time. Nil is the machine's. Limits go by the shared
	// store's time, which the fallback follows by measuring the difference.
	Clock clock.Clock
}

// Fallback is a [Store] that keeps limiting when a shared store is down or
// slow, and afterwards makes that store agree with what it decided:
//
//	this replica   the shared store       then
//	admitted       never got it, refused  the cost is charged later, once
//	refused        charged it late        the cost is given back
//	either         lost its answer        nothing, or it might be charged twice
//
// Results that it reaches locally are marked Degraded. [Fallback.Run] must be running
// for costs to be charged later. The package documentation has a worked case.
type Fallback struct {
	// flushUnanswered is set if the latest flush got no answer. Only Flush uses it.
	flushUnanswered bool

	shared  Store
	options FallbackOptions
	cache   usageCache

	// skew is how far the shared store's clock is ahead of ours, in microseconds.
	// It was measured at skewMeasuredAt, on the store's clock.
	skew, skewMeasuredAt atomic.Int64

	// awaited counts the calls whose outcome has yet to be reconciled.
	awaited atomic.Int64

	// mu guards the backlog and its corrections. While there is none, no call takes it.
	mu          sync.Mutex
	backlog     backlog
	corrections corrections
}

// NewFallback wraps shared.
func NewFallback(shared Store, options FallbackOptions) *Fallback {
	if options.Replicas == nil {
		options.Replicas = func() int { return 1 }
	}
	if options.OnFailure == nil {
		options.OnFailure = func(error) {}
	}
	maxKeys := cmp.Or(options.MaxKeys, DefaultMaxKeys)
	return &Fallback{
		shared:      shared,
		options:     options,
		cache:       newUsageCache(maxKeys),
		backlog:     backlog{byKey: map[string]*backlogEntry{}, maxKeys: min(maxKeys, maxBacklog)},
		corrections: corrections{byKey: map[string]*keyCorrections{}, most: maxBacklog},
	}
}

// Spend implements [Store]. In the mode [Share] it fails only for an invalid
// charge, or if ctx has ended and nobody is waiting for the answer.
func (f *Fallback) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	if err := validate(charges); err != nil {
		return nil, err
	}
	for i := range charges {
		if undoesLocalCost(&charges[i]) {
			return f.spendWithLocalUndos(ctx, charges)
		}
	}
	if results := f.refuseForBacklog(ctx, charges); results != nil {
		return results, nil
	}
	results, err := f.shared.Spend(ctx, charges)
	if err != nil {
		return f.spendAfterFailure(ctx, charges, err)
	}
	f.Learn(charges, results)
	f.overruleForBacklog(ctx, charges, results)
	f.overruleForMarks(charges, results)
	return results, nil
}

// undoesLocalCost reports whether a charge takes back a cost that may still be in the backlog.
func undoesLocalCost(c *Charge) bool { return c.Op == Undo && c.Undoes.Degraded && isPlainCost(c) }

// spendWithLocalUndos carries out the undos of local costs here, and the other charges as any request.
func (f *Fallback) spendWithLocalUndos(ctx context.Context, charges []Charge) ([]Result, error) {
	undos := slices.DeleteFunc(slices.Clone(charges), func(c Charge) bool { return !undoesLocalCost(&c) })
	others := slices.DeleteFunc(slices.Clone(charges), func(c Charge) bool { return undoesLocalCost(&c) })
	ofUndos := f.undoLocally(undos)
	if len(others) == 0 {
		return ofUndos, nil
	}
	ofOthers, err := f.Spend(ctx, others)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(charges))
	for i := range charges {
		from := &ofOthers
		if undoesLocalCost(&charges[i]) {
			from = &ofUndos
		}
		results[i], *from = (*from)[0], (*from)[1:]
	}
	return results, nil
}

// spendAfterFailure decides a request that the shared store has failed with err, and
// arranges to reconcile the two once it is known what that store did.
func (f *Fallback) spendAfterFailure(ctx context.Context, charges []Charge, err error) ([]Result, error) {
	mode := DenyAll // a request whose caller has left goes no further
	if ctx.Err() == nil {
		mode = f.options.Mode
		f.options.OnFailure(err)
	}
	results := f.spendLocally(ctx, charges, mode)
	local := slices.Clone(results) // the caller may change its own
	f.awaited.Add(1)
	afterFailure(charges, err, func(charges []Charge, outcome []Result) {
		defer f.awaited.Add(-1)
		f.reconcile(charges, local, outcome)
	})
	if mode != Share {
		return nil, &recordedError{err, results}
	}
	return results, nil
}

// recordedError is the shared store's error, with what the fallback recorded in that store's place.
type recordedError struct {
	error
	results []Result
}

func (e *recordedError) Unwrap() error { return e.error }

// Recorded returns what a [Fallback] recorded for a call that it failed with err, as it
// does in the modes [AllowAll] and [DenyAll]. A caller needs those results to undo the
// charges later. For any other error it returns nil.
func Recorded(err error) []Result {
	if recorded, ok := errors.AsType[*recordedError](err); ok {
		return recorded.results
	}
	return nil
}

// Strict returns a store that fails when the shared one does. The fallback still
// learns the usage that it reads or sets there.
func (f *Fallback) Strict() Store { return strictStore{f} }

type strictStore struct{ fallback *Fallback }

func (s strictStore) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	results, err := s.fallback.shared.Spend(ctx, charges)
	if err != nil {
		afterFailure(charges, err, s.fallback.Learn)
		return nil, err
	}
	s.fallback.Learn(charges, results)
	return results, nil
}

// Learn records the usage that the shared store has shown, to this replica or to another.
func (f *Fallback) Learn(charges []Charge, results []Result) {
	f.cacheUsage(charges, results)
	if f.backlog.keys.Load() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backlog.learn(charges, results, f.now(), f.options.Replicas())
}

// cacheUsage keeps the shared store's usage for an outage, and gives keepers its counts.
func (f *Fallback) cacheUsage(charges []Charge, results []Result) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		if !isFromStore(result) {
			continue
		}
		if keeper := model.KeeperOf(c); keeper != nil {
			keeper.Learn(&result.Quota.Counts)
		}
		switch {
		case f.options.Mode != Share: // the other modes decide on no usage
		case isKeptCost(c) && result.Quota.Held == 0: // its keeper has all that there is to know
		case c.Limit.Algorithm != Once || c.Op != Spend:
			f.cache.put(c, result)
		case result.Used > 0:
			f.cache.putMark(*c, result.At)
		}
		if c.Op == Spend {
			f.measureSkew(result.At)
		}
	}
}

// isFromStore reports whether a result is an answer of the shared store. It is
// not if the charge never got there, or if the refusal cache answered.
func isFromStore(r *Result) bool { return r.At != 0 && !r.Remembered }

// measureSkew compares the clocks, at most ten times a second.
func (f *Fallback) measureSkew(storeTime Time) {
	since := storeTime - Time(f.skewMeasuredAt.Load())
	if max(since, -since) > step.Micros(100*time.Millisecond) {
		f.skewMeasuredAt.Store(int64(storeTime))
		f.skew.Store(int64(storeTime - TimeOf(f.options.Clock.Now())))
	}
}

// now returns the time on the shared store's clock, as far as it is known.
func (f *Fallback) now() Time { return TimeOf(f.options.Clock.Now()) + Time(f.skew.Load()) }

// Drops returns how many usages this replica has forgotten because its memory was full.
func (f *Fallback) Drops() Drops { return f.cache.drops() }
