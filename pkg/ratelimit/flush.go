package ratelimit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is how a [Fallback] charges its backlog to the shared store.

const (
	flushInterval = 50 * time.Millisecond
	// flushKeys is how many keys are flushed at a time.
	flushKeys = 2000
	// probeKeys is how many a flush begins with after one that got no answer. Trying
	// as many as usual would take much of a core for as long as an outage lasts.
	probeKeys = 200
	// agingInterval is how often delivered costs are aged. One stays in the local usage
	// for one to two intervals: long enough for the other replicas to flush too, and
	// for this one to see that.
	agingInterval = time.Second
	// finalFlushTime bounds how long a slow shared store can hold up the end of Run.
	finalFlushTime = 5 * time.Second
)

// Run flushes the backlog until ctx ends. It then goes on for up to five
// seconds, while the shared store is still taking what is left.
func (f *Fallback) Run(ctx context.Context) {
	ticks := time.Tick(flushInterval)
	for ctx.Err() == nil {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		f.Flush()
	}
	f.finalFlush()
	f.flushCorrections(true)
}

// finalFlush flushes until the shared store has everything, or takes nothing.
// One flush is not enough: a call that is still in flight may turn out not to have been sent.
func (f *Fallback) finalFlush() {
	deadline := time.Now().Add(finalFlushTime)
	for time.Now().Before(deadline) {
		unsentBefore, inFlightBefore := f.countOutstanding()
		f.Flush()
		unsent, inFlight := f.countOutstanding()
		tookNothing := inFlightBefore == 0 && unsent >= unsentBefore
		if inFlight == 0 && (unsent == 0 || tookNothing) {
			return
		}
		time.Sleep(flushInterval)
	}
}

// countOutstanding counts the limits with a cost that waits to be sent, and the costs and calls that wait for an answer.
func (f *Fallback) countOutstanding() (unsent, inFlight int) {
	inFlight = int(f.awaited.Load())
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range f.backlog.flushOrder {
		for i := range entry.costs {
			if entry.costs[i].unsent > 0 {
				unsent++
			}
			if entry.costs[i].inFlight > 0 {
				inFlight++
			}
		}
	}
	return unsent, inFlight
}

// Backlog returns how many keys have a backlog, and how many charges never
// reached the shared store because the backlog was full.
func (f *Fallback) Backlog() (keys int, dropped uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	keys = len(f.backlog.byKey)
	for key := range f.corrections.byKey {
		if f.backlog.byKey[key] == nil {
			keys++
		}
	}
	return keys, f.backlog.dropped.Load()
}

// Flush charges the shared store what was admitted locally, some keys at a time. It
// stops early if the store answers for none of those. It must not be called during Run.
func (f *Fallback) Flush() {
	defer f.flushCorrections(false) // last, because they may undo these costs
	for left := int(f.backlog.keys.Load()); left > 0; {
		keys := min(left, flushKeys)
		if f.flushUnanswered {
			keys = min(left, probeKeys)
		}
		left -= keys
		requests := f.nextRequests(keys)
		if len(requests) == 0 {
			continue
		}
		f.flushUnanswered = !f.sendAll(requests)
		if f.flushUnanswered {
			return
		}
	}
}

// sendAll sends requests of the backlog at once, and reports whether any was answered in time.
func (f *Fallback) sendAll(requests [][]Charge) bool {
	var sending sync.WaitGroup
	var answered atomic.Bool
	for _, charges := range requests {
		sending.Go(func() {
			results, err := f.shared.Spend(context.Background(), charges)
			if err == nil {
				answered.Store(true)
			}
			local := slices.Repeat([]Result{{Charged: true}}, len(charges))
			Outcome(charges, results, err, func(outcome []Result) { f.reconcile(charges, local, outcome) })
		})
	}
	sending.Wait()
	return answered.Load()
}

// nextRequests visits the next n keys of the backlog, and returns a request for each
// that has unsent costs. It removes the keys that have no costs left.
func (f *Fallback) nextRequests(n int) (requests [][]Charge) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b, now := &f.backlog, f.now()
	for range n {
		entry := b.flushOrder[0]
		b.flushOrder[0] = nil
		b.flushOrder = b.flushOrder[1:]

		charges := entry.takeUnsent(now)
		if len(charges) > 0 {
			requests = append(requests, charges)
		}
		hasCosts := entry.age(now, f.options.Replicas())
		if hasCosts {
			b.flushOrder = append(b.flushOrder, entry)
		} else {
			f.removeFromBacklog(entry, now)
		}
	}
	return requests
}

// takeUnsent returns a charge for each unsent cost, which is then in flight. The
// charges overdraw, because their requests have already been admitted.
func (e *backlogEntry) takeUnsent(now Time) (charges []Charge) {
	for i := range e.costs {
		cost := &e.costs[i]
		if cost.unsent > 0 {
			e.trim(cost, now)
		}
		if cost.unsent == 0 {
			continue
		}
		c := cost.charge
		c.Cost, c.Overdraft, c.Pool = cost.unsent, AlwaysOverdraw, 0
		charges = append(charges, c)
		cost.inFlight = addCosts(cost.inFlight, wholeCost(&c))
		cost.unsent = 0
	}
	return charges
}

// age forgets the costs that were delivered a while ago, and reports whether any cost is left.
func (e *backlogEntry) age(now Time, replicas int) (hasCosts bool) {
	due := max(now-e.agedAt, e.agedAt-now) >= step.Micros(agingInterval)
	forgotAny := false
	for i := range e.costs {
		cost := &e.costs[i]
		if due {
			forgotAny = forgotAny || cost.deliveredEarlier > 0
			cost.deliveredEarlier, cost.delivered = cost.delivered, 0
		}
		hasCosts = hasCosts || !cost.isEmpty()
	}
	if due {
		e.agedAt = now
	}
	if hasCosts {
		// Each change of rules adds an item, whose old size and rate would stay in the local usage.
		e.costs = slices.DeleteFunc(e.costs, backlogCost.isEmpty)
	}
	if forgotAny {
		e.rebuildLocalUsage(now, replicas)
	}
	return hasCosts
}

// removeFromBacklog takes a key out of the backlog. Its local usage goes to the
// cache, since that may hold costs whose answer was lost.
func (f *Fallback) removeFromBacklog(entry *backlogEntry, now Time) {
	// A charge of nothing gives the usage the form of a result, which the cache takes.
	read := entry.costs[len(entry.costs)-1].charge
	read.Cost = 0
	var results [1]Result
	step.Step{Now: now}.Apply([]Charge{read}, []*step.State{{Usage: entry.localUsage}}, results[:])
	results[0].At = entry.sharedAt
	if f.options.Mode == Share {
		f.cache.put(&read, &results[0])
	}
	delete(f.backlog.byKey, read.Key)
	f.backlog.keys.Add(-1)
}
