package ratelimit

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// RefusalLife is the longest that a refusal is remembered, and so the longest
	// that a refund or a reset through another replica goes unnoticed.
	RefusalLife = 500 * time.Millisecond
	// maxSightings bounds the keys remembered, at some 200 bytes each.
	maxSightings = 100_000
)

// RefusalsOptions configure [Refusals].
type RefusalsOptions struct {
	// Provisional says that the shared store may show usage that it is about to
	// give back. Usage is then believed only for as long as it has stood still.
	Provisional bool
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// Refusals is a [Store] that spares a shared store a flood: it remembers the
// usage behind a refusal, and refuses by itself what that usage still rules
// out. It never admits a request.
type Refusals struct {
	shared  Store
	options RefusalsOptions

	mu sync.Mutex
	// seen is emptied every RefusalLife, the last time at since.
	seen  map[string]*sighting
	since time.Time
}

// sighting is one key as the shared store last showed it.
type sighting struct {
	// known is false if this replica has changed the usage since. Then asked says when.
	known bool
	// cost is the least that was part of a refused request.
	cost  uint64
	usage Usage
	// at is the store's time, which it read between our asked and answered.
	at              Time
	asked, answered time.Time
	// still is when we first asked and were shown this same usage.
	still time.Time
}

// NewRefusals wraps shared.
func NewRefusals(shared Store, options RefusalsOptions) *Refusals {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Refusals{shared: shared, options: options, seen: map[string]*sighting{}}
}

// Spend implements [Store]. A request that only looks always reaches the shared
// store, as does one that may change usage although refused.
func (r *Refusals) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	switch {
	case slices.ContainsFunc(charges, func(c Charge) bool { return c.Op != Spend || c.Overdraft != NoOverdraft && c.Cost > 0 }):
		defer r.forget(charges)
		return r.shared.Spend(ctx, charges)
	case !slices.ContainsFunc(charges, func(c Charge) bool { return c.Cost > 0 }):
		return r.shared.Spend(ctx, charges)
	}
	asked := r.options.Now()
	results, sighted := r.recall(ctx, charges, asked)
	if results != nil {
		return results, nil
	}
	results, err := r.shared.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	if refused := Wait(charges, results) > 0; refused || sighted {
		r.note(charges, results, asked, refused)
	}
	return results, nil
}

// recall returns a request's results if it is sure to be refused, and whether
// any of its keys is remembered.
func (r *Refusals) recall(ctx context.Context, charges []Charge, now time.Time) (results []Result, sighted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.age(now)
	sightings := make([]*sighting, 0, 8)
	for i := range charges {
		c, s := &charges[i], r.seen[charges[i].Key]
		if sighted = sighted || s != nil; s != nil && s.known && c.Cost >= s.cost {
			sightings = append(sightings, s)
		}
	}
	if len(sightings) < len(charges) {
		return nil, sighted
	}

	// The store's clock now stands between earliest and latest.
	earliest, latest := Time(Never), Time(0)
	for _, s := range sightings {
		earliest, latest = min(earliest, s.at+micros(now.Sub(s.answered))), max(latest, s.at+micros(now.Sub(s.asked)))
	}
	cells := cellsFor(charges, func(i int) Usage { return sightings[i].usage })
	results = make([]Result, len(charges))
	Step{Now: earliest, Patience: Patience(ctx)}.Apply(charges, cells, results)
	if Wait(charges, results) <= latest.since(earliest) {
		return nil, true
	}
	for i, s := range sightings {
		if results[i].Changed { // a bucket has new terms, which the shared store must learn
			return nil, true
		}
		if r.options.Provisional && !results[i].Fits() && now.Sub(s.asked) >= s.asked.Sub(s.still) {
			return nil, true
		}
		results[i].Remembered = true
	}
	return results, true
}

// note remembers the keys of a refused request, and keeps up with those of an admitted one.
func (r *Refusals) note(charges []Charge, results []Result, asked time.Time, refused bool) {
	answered := r.options.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if asked.Before(r.since) {
		return // a change that overtook this answer may be forgotten by now
	}
	for i := range charges {
		c, s := &charges[i], r.seen[charges[i].Key]
		switch {
		case s == nil && refused && len(r.seen) < maxSightings:
			s = &sighting{}
			r.seen[c.Key] = s
		case s == nil || asked.Before(s.asked):
			continue
		}
		if !s.known || refused && c.Cost < s.cost {
			s.known, s.cost = true, c.Cost
		}
		if s.usage != results[i].Usage || s.still.IsZero() {
			s.still = asked
		}
		s.usage, s.at, s.asked, s.answered = results[i].Usage, results[i].At, asked, answered
	}
}

// forget marks keys as changed, so that no answer still on its way is remembered.
func (r *Refusals) forget(charges []Charge) {
	now := r.options.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.age(now); len(r.seen) >= maxSightings {
		r.restart(now)
	}
	for i := range charges {
		r.seen[charges[i].Key] = &sighting{asked: now}
	}
}

func (r *Refusals) age(now time.Time) {
	if now.Sub(r.since) >= RefusalLife {
		r.restart(now)
	}
}

func (r *Refusals) restart(now time.Time) {
	clear(r.seen)
	r.since = now
}
