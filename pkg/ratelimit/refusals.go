package ratelimit

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

const (
	// RefusalLife is the longest that a refusal is remembered, and so the longest
	// that a refund or a reset through another replica goes unnoticed.
	RefusalLife = 500 * time.Millisecond
	// maxRefusals bounds the keys remembered, at some 200 bytes each.
	maxRefusals = 100_000
)

// RefusalsOptions configure [Refusals]. The zero value is ready to use.
type RefusalsOptions struct {
	// Provisional reports whether the shared store may show usage that it is about
	// to give back, as Redis Cluster may. A usage is then trusted only for as long
	// as it has already been seen unchanged. Nil means never.
	Provisional func() bool
	// Clock is the time by which refusals age. Nil is the machine's.
	Clock clock.Clock
}

// Refusals is the refusal cache: a [Store] that keeps a flood of refused requests
// away from a shared store. It remembers the usage behind a refusal, and answers
// by itself a request that this usage is sure to refuse. It never admits one,
// and never refuses one for want of a lease.
// The package documentation has a worked case.
type Refusals struct {
	shared  Store
	options RefusalsOptions
	shards  [shardCount]refusalShard
}

// refusal is one key of a refused request, as the shared store last showed it.
type refusal struct {
	// valid is false if this replica has changed the usage since. Then only
	// askedAt is set, to the time of that change.
	valid bool
	// leastCost is the smallest cost that was part of a refused request. A smaller one goes to the store.
	leastCost uint64
	usage     model.Usage
	// storeTime is the time of the usage on the store's clock. The store read it
	// between askedAt and answeredAt, which are on our clock.
	storeTime           Time
	askedAt, answeredAt time.Time
	// unchangedSince is the askedAt of the first answer that showed this same usage.
	unchangedSince time.Time
}

// NewRefusals wraps shared.
func NewRefusals(shared Store, options RefusalsOptions) *Refusals {
	if options.Provisional == nil {
		options.Provisional = func() bool { return false }
	}
	r := &Refusals{shared: shared, options: options}
	now := options.Clock.Now()
	for i := range r.shards {
		r.shards[i].byKey, r.shards[i].clearedAt = map[string]refusal{}, now
	}
	return r
}

// Spend implements [Store]. A request with no cost always reaches the shared
// store, and so does one that may change usage although it is refused.
func (r *Refusals) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	if slices.ContainsFunc(charges, appliesIfRefused) {
		return r.passChange(ctx, charges)
	}
	if !slices.ContainsFunc(charges, func(c Charge) bool { return c.Cost > 0 }) {
		return r.passRead(ctx, charges)
	}

	askedAt := r.options.Clock.Now()
	cached, anyKeyCached := r.lookUp(make([]refusal, 0, 4), charges, askedAt)
	if len(cached) == len(charges) && validate(charges) == nil {
		if results := r.refuseFromCache(ctx, charges, cached, askedAt); results != nil {
			return results, nil
		}
	}
	results, err := r.shared.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	refused := RetryAfter(charges, results) > 0
	if refused || anyKeyCached {
		r.record(charges, results, askedAt, refused)
	}
	return results, nil
}

// passChange sends on a request that may change usage whatever its answer, and
// invalidates its keys once the store has dealt with it.
func (r *Refusals) passChange(ctx context.Context, charges []Charge) ([]Result, error) {
	results, err := r.shared.Spend(ctx, charges)
	if err != nil {
		afterFailure(charges, err, func(charges []Charge, _ []Result) { r.invalidate(charges) })
		return nil, err
	}
	r.invalidate(charges)
	return results, nil
}

// passRead sends on a request with no cost. Even that may give a bucket a new size or rate.
func (r *Refusals) passRead(ctx context.Context, charges []Charge) ([]Result, error) {
	results, err := r.shared.Spend(ctx, charges)
	if slices.ContainsFunc(results, func(result Result) bool { return result.Changed }) {
		r.invalidate(charges)
	}
	return results, err
}

var shardSeed = maphash.MakeSeed()

func (r *Refusals) shardOf(c *Charge) *refusalShard {
	return &r.shards[maphash.String(shardSeed, c.Key)%shardCount]
}

// lookUp appends to cached the refusal of each charge that has a usable one. It
// also reports whether any of the keys is in the cache, usable or not.
func (r *Refusals) lookUp(cached []refusal, charges []Charge, now time.Time) (_ []refusal, anyKeyCached bool) {
	for i := range charges {
		c := &charges[i]
		shard := r.shardOf(c)
		if shard.size.Load() == 0 {
			continue
		}
		shard.lock(now)
		entry, found := shard.byKey[c.Key]
		shard.unlock()
		anyKeyCached = anyKeyCached || found
		if entry.valid && c.Cost >= entry.leastCost {
			cached = append(cached, entry)
		}
	}
	return cached, anyKeyCached
}

// refuseFromCache returns a request's results if the cached usage of its charges
// is sure to refuse it. Otherwise it returns nil.
func (r *Refusals) refuseFromCache(ctx context.Context, charges []Charge, cached []refusal, now time.Time) []Result {
	// The store's clock now stands between earliest and latest.
	earliest, latest := Time(Never), Time(0)
	for i := range cached {
		entry := &cached[i]
		earliest = min(earliest, entry.storeTime+step.Micros(now.Sub(entry.answeredAt)))
		latest = max(latest, entry.storeTime+step.Micros(now.Sub(entry.askedAt)))
	}
	states := step.StatesFor(charges, func(i int) model.Usage { return cached[i].usage })
	results := make([]Result, len(charges))
	step.Step{Now: earliest, MaxHold: step.MaxHold(ctx)}.Apply(charges, states, results)
	mayFitByNow := RetryAfter(charges, results) <= step.Duration(latest-earliest)
	if mayFitByNow {
		return nil
	}
	for i := range cached {
		result := &results[i]
		if result.Changed {
			return nil // a bucket has a new size or rate, which the shared store must learn
		}
		// Any replica may have freed a lease or a hold since.
		waitsForLease := charges[i].Limit.Algorithm == Concurrent || result.Quota != nil && !result.Quota.Exhausted
		mayHaveRoom := waitsForLease || r.mayHaveBeenUndone(&cached[i], now)
		if !result.Fits() && mayHaveRoom {
			return nil
		}
		result.Remembered = true
	}
	return results
}

// mayHaveBeenUndone reports whether a provisional usage is too old to trust. One that
// was seen unchanged for 4 ms is trusted for 4 ms more. So a steady flood reaches
// the store at doubling intervals, and a cost that is soon undone refuses only briefly.
func (r *Refusals) mayHaveBeenUndone(entry *refusal, now time.Time) bool {
	unchangedFor := entry.askedAt.Sub(entry.unchangedSince)
	age := now.Sub(entry.askedAt)
	return age >= unchangedFor && r.options.Provisional()
}

// record caches the keys of a refused request, and updates those of an admitted one that are cached.
func (r *Refusals) record(charges []Charge, results []Result, askedAt time.Time, refused bool) {
	answeredAt := r.options.Clock.Now()
	for i := range charges {
		c := &charges[i]
		shard := r.shardOf(c)
		shard.lock(askedAt)
		entry, found := shard.byKey[c.Key]
		// The answer is stale if the key has a newer entry, or may have had one when the shard was cleared.
		stale := askedAt.Before(entry.askedAt) || askedAt.Before(shard.clearedAt)
		mayAdd := refused && !shard.full()
		if !stale && (found || mayAdd) {
			shard.byKey[c.Key] = entry.updated(c, &results[i], refused, askedAt, answeredAt)
		}
		shard.unlock()
	}
}

// updated returns the refusal with a newer answer of the shared store.
func (r refusal) updated(c *Charge, result *Result, refused bool, askedAt, answeredAt time.Time) refusal {
	refusedSmallerCost := refused && c.Cost < r.leastCost
	if !r.valid || refusedSmallerCost {
		r.leastCost = c.Cost
	}
	if !r.valid || r.usage != result.Usage {
		r.unchangedSince = askedAt
	}
	r.valid = true
	r.usage, r.storeTime = result.Usage, result.At
	r.askedAt, r.answeredAt = askedAt, answeredAt
	return r
}

// invalidate marks keys as changed. It leaves an entry for each, so that record
// can tell an answer that was already on its way, and ignore it.
func (r *Refusals) invalidate(charges []Charge) {
	now := r.options.Clock.Now()
	for i := range charges {
		shard := r.shardOf(&charges[i])
		shard.lock(now)
		if shard.full() {
			shard.clear(now)
		}
		shard.byKey[charges[i].Key] = refusal{askedAt: now}
		shard.unlock()
	}
}

// refusalShard is one part of the cache. Its entries do not expire one by one:
// the whole shard is cleared every [RefusalLife].
type refusalShard struct {
	// size is that of byKey, so that an empty shard need not be locked.
	size atomic.Int32

	mu        sync.Mutex
	byKey     map[string]refusal
	clearedAt time.Time
	_         [16]byte // keeps each lock on a cache line of its own
}

// lock locks the shard, and clears it if that is due. It is dated when it fell
// due, so that how long a refusal lasts does not depend on the shard's other keys.
func (s *refusalShard) lock(now time.Time) {
	s.mu.Lock()
	if age := now.Sub(s.clearedAt); age >= RefusalLife {
		s.clear(now.Add(-age % RefusalLife))
	}
}

func (s *refusalShard) unlock() {
	s.size.Store(int32(len(s.byKey)))
	s.mu.Unlock()
}

func (s *refusalShard) full() bool { return len(s.byKey) >= maxRefusals/shardCount }

func (s *refusalShard) clear(now time.Time) {
	clear(s.byKey)
	s.clearedAt = now
}
