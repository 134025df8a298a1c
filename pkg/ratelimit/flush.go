package ratelimit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	flushInterval = 50 * time.Millisecond
	// flushKeys is how many keys are flushed at a time.
	flushKeys = 2000
	// A cost stays in the view for one to two of these after it has arrived: long
	// enough for the other replicas to flush too, and for this one to see it.
	agingInterval = time.Second
	// lastFlushTime bounds how long a slow shared store can hold up the end of Run.
	lastFlushTime = 5 * time.Second
)

// Run flushes the backlog until ctx ends. It then goes on for up to five
// seconds, while the shared store is still taking what is left.
func (f *Fallback) Run(ctx context.Context) {
	for ticks := time.Tick(flushInterval); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		f.Flush()
	}
	f.flushRest()
}

// flushRest flushes until the shared store has everything, or takes nothing.
// One flush is not enough: a call that is still on its way may turn out not to have been sent.
func (f *Fallback) flushRest() {
	deadline := time.Now().Add(lastFlushTime)
	for time.Now().Before(deadline) {
		unsentBefore, sentBefore := f.owed()
		f.Flush()
		unsent, sent := f.owed()
		tookNothing := sentBefore == 0 && unsent >= unsentBefore
		if sent == 0 && (unsent == 0 || tookNothing) {
			return
		}
		time.Sleep(flushInterval)
	}
}

// owed counts the costs that wait to be sent, and those that wait for an answer.
func (f *Fallback) owed() (unsent, sent int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.backlog.queue {
		for i := range p.costs {
			if p.costs[i].unsent > 0 {
				unsent++
			}
			if p.costs[i].sent > 0 {
				sent++
			}
		}
	}
	return unsent, sent
}

// Backlog returns how many keys have costs that were admitted alone lately, and
// how many charges were never made up for because that list was full.
func (f *Fallback) Backlog() (keys int, dropped uint64) {
	return int(f.backlog.keys.Load()), f.backlog.dropped.Load()
}

// Flush charges the shared store what was admitted alone. It stops early if the
// store answers none of a group of keys. It must not be called during Run.
func (f *Fallback) Flush() {
	for left := int(f.backlog.keys.Load()); left > 0; left -= flushKeys {
		requests := f.takeUnsent(min(left, flushKeys))
		var sending sync.WaitGroup
		var answered atomic.Bool
		for _, charges := range requests {
			sending.Go(func() {
				results, err := f.shared.Spend(context.Background(), charges)
				if err == nil {
					answered.Store(true)
				}
				admitted := slices.Repeat([]bool{true}, len(charges))
				Outcome(charges, results, err, func(outcome []Result) { f.reconcile(charges, admitted, outcome) })
			})
		}
		sending.Wait()
		if len(requests) > 0 && !answered.Load() {
			return
		}
	}
}

// takeUnsent visits the next keys of the queue, and returns a request for each that has unsent costs.
func (f *Fallback) takeUnsent(keys int) (requests [][]Charge) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b, now := &f.backlog, f.now()
	for range keys {
		p := b.queue[0]
		b.queue[0], b.queue = nil, b.queue[1:]
		if charges := p.takeUnsent(now); len(charges) > 0 {
			requests = append(requests, charges)
		}
		if p.age(now, f.options.Replicas()) {
			b.queue = append(b.queue, p)
		} else {
			f.release(p, now)
		}
	}
	return requests
}

func (p *pendingKey) takeUnsent(now Time) (charges []Charge) {
	for i := range p.costs {
		cost := &p.costs[i]
		if cost.unsent > 0 {
			p.trim(cost, now)
		}
		if cost.unsent == 0 {
			continue
		}
		c := cost.charge
		c.Cost, c.Overdraft, c.Pool = cost.unsent, AlwaysOverdraw, 0
		charges = append(charges, c)
		cost.sent, cost.unsent = add(cost.sent, c.wholeCost()), 0
	}
	return charges
}

// age lets go of costs that arrived a while ago, and reports whether any are left.
func (p *pendingKey) age(now Time, replicas int) (left bool) {
	due := max(now-p.agedAt, p.agedAt-now) >= micros(agingInterval)
	released := false
	for i := range p.costs {
		cost := &p.costs[i]
		if due {
			released = released || cost.older > 0
			cost.older, cost.recent = cost.recent, 0
		}
		left = left || !cost.isEmpty()
	}
	if due {
		p.agedAt = now
	}
	if left {
		// Each change of rules adds a cost, whose old terms would stay in the view.
		p.costs = slices.DeleteFunc(p.costs, pendingCost.isEmpty)
	}
	if released {
		p.rebuildView(now, replicas)
	}
	return left
}

// release takes a key out of the backlog. Its view becomes what was last seen,
// since it may hold costs whose answer was lost.
func (f *Fallback) release(p *pendingKey, now Time) {
	look := p.costs[len(p.costs)-1].charge
	look.Cost = 0
	var result [1]Result
	Step{Now: now}.Apply([]Charge{look}, []*Cell{{Usage: p.view}}, result[:])
	result[0].At = p.shownAt
	if f.options.Mode == Share {
		f.seen.put(&look, &result[0])
	}
	delete(f.backlog.byKey, look.Key)
	f.backlog.keys.Add(-1)
}
