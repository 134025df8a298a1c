package ratelimit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// RefusalLife is the longest that a refusal is remembered, and so the longest
	// that a refund or a reset through another replica goes unnoticed.
	RefusalLife = 500 * time.Millisecond
	// maxRefusals bounds the keys remembered, at some 200 bytes each.
	maxRefusals = 100_000
)

// RefusalsOptions configure [Refusals].
type RefusalsOptions struct {
	// Provisional reports whether the shared store may show usage that it is about
	// to give back. Usage is then believed only for as long as it has stood still.
	Provisional func() bool
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// Refusals is a [Store] that spares a shared store a flood: it remembers the
// usage behind a refusal, and refuses by itself what that usage still rules
// out. It never admits a request.
type Refusals struct {
	shared  Store
	options RefusalsOptions
	shards  [shardCount]refusalShard
}

type refusalShard struct {
	// size is that of byKey, so that an empty shard need not be locked.
	size atomic.Int32

	mu    sync.Mutex
	byKey map[string]refusal
	// emptiedAt is when byKey last was, as happens every RefusalLife.
	emptiedAt time.Time
	_         [16]byte // keeps each lock on a cache line of its own
}

// refusal is one key of a refused request, as the shared store last showed it.
type refusal struct {
	// known is false if this replica has changed the usage since. Then asked says when.
	known bool
	// cost is the least that was part of a refused request.
	cost  uint64
	usage Usage
	// at is the store's time, which it read between our asked and answered.
	at              Time
	asked, answered time.Time
	// unchangedSince is when we first asked and were shown this same usage.
	unchangedSince time.Time
}

// NewRefusals wraps shared.
func NewRefusals(shared Store, options RefusalsOptions) *Refusals {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Provisional == nil {
		options.Provisional = func() bool { return false }
	}
	r := &Refusals{shared: shared, options: options}
	for i := range r.shards {
		r.shards[i].byKey = map[string]refusal{}
	}
	return r
}

// Spend implements [Store]. A request that only looks always reaches the shared
// store, as does one that may change usage although refused.
func (r *Refusals) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	switch {
	case slices.ContainsFunc(charges, appliesIfRefused):
		results, err := r.shared.Spend(ctx, charges)
		Outcome(charges, results, err, func([]Result) { r.forget(charges) })
		return results, err
	case !slices.ContainsFunc(charges, func(c Charge) bool { return c.Cost > 0 }):
		results, err := r.shared.Spend(ctx, charges)
		if slices.ContainsFunc(results, func(result Result) bool { return result.Changed }) {
			r.forget(charges) // the look has given a bucket new terms
		}
		return results, err
	}
	asked := r.options.Now()
	remembered, anyKey := r.recall(make([]refusal, 0, 4), charges, asked)
	if len(remembered) == len(charges) {
		if results := r.refuse(ctx, charges, remembered, asked); results != nil {
			return results, nil
		}
	}
	results, err := r.shared.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	if refused := Wait(charges, results) > 0; refused || anyKey {
		r.note(charges, results, asked, refused)
	}
	return results, nil
}

func (r *Refusals) shardOf(c *Charge) *refusalShard { return &r.shards[shardOf(c.Key, shardCount)] }

// recall appends the refusals that say something of the charges, and reports whether any key has one at all.
func (r *Refusals) recall(to []refusal, charges []Charge, now time.Time) (_ []refusal, anyKey bool) {
	for i := range charges {
		c := &charges[i]
		shard := r.shardOf(c)
		if shard.size.Load() == 0 {
			continue
		}
		shard.lock(now)
		earlier, found := shard.byKey[c.Key]
		shard.unlock()
		anyKey = anyKey || found
		if earlier.known && c.Cost >= earlier.cost {
			to = append(to, earlier)
		}
	}
	return to, anyKey
}

// refuse returns a request's results if the usage remembered for each charge is sure to refuse it.
func (r *Refusals) refuse(ctx context.Context, charges []Charge, remembered []refusal, now time.Time) []Result {
	// The store's clock now stands between earliest and latest.
	earliest, latest := Time(Never), Time(0)
	for i := range remembered {
		earlier := &remembered[i]
		earliest = min(earliest, earlier.at+micros(now.Sub(earlier.answered)))
		latest = max(latest, earlier.at+micros(now.Sub(earlier.asked)))
	}
	cells := cellsFor(charges, func(i int) Usage { return remembered[i].usage })
	results := make([]Result, len(charges))
	Step{Now: earliest, Patience: Patience(ctx)}.Apply(charges, cells, results)
	if Wait(charges, results) <= latest.since(earliest) {
		return nil
	}
	for i := range remembered {
		earlier, result := &remembered[i], &results[i]
		stoodStillFor := earlier.asked.Sub(earlier.unchangedSince)
		mayBeUndone := !result.Fits() && now.Sub(earlier.asked) >= stoodStillFor && r.options.Provisional()
		// A bucket that changed has new terms, which the shared store must learn.
		if mayBeUndone || result.Changed {
			return nil
		}
		result.Remembered = true
	}
	return results
}

// note remembers the keys of a refused request, and keeps up with those of an admitted one.
func (r *Refusals) note(charges []Charge, results []Result, asked time.Time, refused bool) {
	answered := r.options.Now()
	for i := range charges {
		c := &charges[i]
		shard := r.shardOf(c)
		shard.lock(asked)
		earlier, found := shard.byKey[c.Key]
		// A change that overtook this answer may be forgotten by now.
		overtaken := asked.Before(shard.emptiedAt) || asked.Before(earlier.asked)
		if !overtaken && (found || refused && !shard.full()) {
			shard.byKey[c.Key] = earlier.updated(c, &results[i], refused, asked, answered)
		}
		shard.unlock()
	}
}

func (r refusal) updated(c *Charge, result *Result, refused bool, asked, answered time.Time) refusal {
	if !r.known || refused && c.Cost < r.cost {
		r.cost = c.Cost
	}
	if !r.known || r.usage != result.Usage {
		r.unchangedSince = asked
	}
	r.known, r.usage, r.at, r.asked, r.answered = true, result.Usage, result.At, asked, answered
	return r
}

// forget marks keys as changed, so that no answer still on its way is remembered.
func (r *Refusals) forget(charges []Charge) {
	now := r.options.Now()
	for i := range charges {
		shard := r.shardOf(&charges[i])
		shard.lock(now)
		if shard.full() {
			shard.empty(now)
		}
		shard.byKey[charges[i].Key] = refusal{asked: now}
		shard.unlock()
	}
}

// lock locks the shard, and empties it if that is due.
func (s *refusalShard) lock(now time.Time) {
	s.mu.Lock()
	if now.Sub(s.emptiedAt) >= RefusalLife {
		s.empty(now)
	}
}

func (s *refusalShard) unlock() {
	s.size.Store(int32(len(s.byKey)))
	s.mu.Unlock()
}

func (s *refusalShard) full() bool { return len(s.byKey) >= maxRefusals/shardCount }

func (s *refusalShard) empty(now time.Time) {
	clear(s.byKey)
	s.emptiedAt = now
}
