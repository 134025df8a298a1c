package ratelimit

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is the part of a [Fallback]'s backlog that is not plain costs: leases that
// were taken or given back without the shared store, undos, and marks. Each belongs
// to a slot, a period or a mark of its own, so they cannot be added up by limit.

// corrections holds them by key. All but count needs the lock of the [Fallback].
type corrections struct {
	byKey map[string]*keyCorrections
	// count is the number of corrections under all keys, and most is its bound.
	count atomic.Int64
	most  int64
}

// keyCorrections is the corrections of one key.
type keyCorrections struct {
	byTarget map[correctionTarget]*correction
	// notBefore is when they may next be sent.
	notBefore Time
}

// correctionTarget tells apart the corrections of a key that cannot be added together.
type correctionTarget struct {
	// end is that of a lease's slot, or of the window that an undone cost was charged to.
	end Time
	// index is a bucket's place, a mark, or the [model.KindOf] of a quota's window.
	index uint32
	// isLease tells a quota's holds from its costs.
	isLease bool
}

// correction is a sum of costs to add to the shared store, which is negative for those to give back.
type correction struct {
	// charge is one of those that were added up. It owns its Undoes.
	charge Charge
	// unsent is known not to be in the shared store, and inFlight is on its way there.
	unsent, inFlight model.Amount
}

// isPlainCost reports whether a limit's costs go to the backlog as a sum, and neither as corrections nor to a keeper.
func isPlainCost(c *Charge) bool {
	return c.Limit.Algorithm < Concurrent && !model.IsLease(c) && model.KeeperOf(c) == nil
}

func targetOf(c *Charge) correctionTarget {
	kind := model.KindOf(c.Limit.Window)
	switch {
	case model.IsLease(c):
		return correctionTarget{end: step.LeaseEnd(&c.Limit, c.Undoes.At, c.Undoes.Degraded), index: kind, isLease: true}
	case c.Limit.Algorithm == Once:
		return correctionTarget{index: uint32(c.Mark)}
	case c.Limit.IsBucket():
		return correctionTarget{index: uint32(c.Place)}
	}
	_, end := step.WindowAt(c.Limit.Window, c.Undoes.At)
	return correctionTarget{end: end, index: kind}
}

// hasRoomFor reports whether a charge may add a correction. Those of unprotected
// keys are added only to the first half, as in the rest of the backlog, and marks only
// to the first quarter.
func (cs *corrections) hasRoomFor(c *Charge) bool {
	switch {
	case c.Limit.Algorithm == Once:
		return cs.count.Load() < cs.most/4
	case c.Protected:
		return cs.count.Load() < cs.most
	}
	return cs.count.Load() < cs.most/2
}

// addCorrection keeps an Undo, an AddLeases or the Spend of a mark for the shared store. The caller holds f.mu.
func (f *Fallback) addCorrection(c *Charge) {
	cs, target := &f.corrections, targetOf(c)
	entry := cs.byKey[c.Key]
	if entry == nil || entry.byTarget[target] == nil {
		if !cs.hasRoomFor(c) {
			if c.Limit.Algorithm != Once { // a mark is no cost
				f.backlog.dropped.Add(1)
			}
			return
		}
		if entry == nil {
			entry = &keyCorrections{byTarget: map[correctionTarget]*correction{}}
			cs.byKey[c.Key] = entry
		}
		entry.byTarget[target] = &correction{charge: model.AppendCopies(nil, []Charge{*c})[0]}
		cs.count.Add(1)
	}
	sum := entry.byTarget[target]
	if c.Limit.IsBucket() && c.Undoes.At > sum.charge.Undoes.At {
		// The level that the latest cost left is the most that all of them can still count.
		sum.charge = c.Undo(*c.Undoes)
	}
	cost := model.Amount(wholeCost(c))
	if c.Op == Undo {
		cost = -cost
	}
	sum.unsent = min(max(sum.unsent+cost, -step.MaxAmount), step.MaxAmount)
	entry.postpone(c, f.now())
}

// postpone holds back corrections that the shared store has just missed. A cost that one
// undoes may be in another replica's backlog, and must arrive first. Leases need no order.
func (e *keyCorrections) postpone(c *Charge, now Time) {
	if !model.IsLease(c) {
		e.notBefore = now + step.Micros(agingInterval)
	}
}

// leaseChanges yields, by the end of their slots, the leases of a charge's limit that this replica has taken
// without the shared store, and as negative amounts those that it has given back. It assumes
// as many again for each other replica.
func (cs *corrections) leaseChanges(c *Charge, replicas int) iter.Seq2[Time, model.Amount] {
	return func(yield func(Time, model.Amount) bool) {
		entry, kind := cs.byKey[c.Key], model.KindOf(c.Limit.Window)
		if entry == nil {
			return
		}
		for target, sum := range entry.byTarget {
			isOfLimit := target.isLease && target.index == kind
			if isOfLimit && !yield(target.end, (sum.unsent+sum.inFlight)*model.Amount(replicas)) {
				return
			}
		}
	}
}

// overruleForMarks refuses the marks that the shared store has just admitted, but that this
// replica had spent without it. It changes results.
func (f *Fallback) overruleForMarks(charges []Charge, results []Result) {
	if f.corrections.count.Load() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range charges {
		c := &charges[i]
		entry := f.corrections.byKey[c.Key]
		spendsMark := c.Limit.Algorithm == Once && c.Op == Spend
		if spendsMark && entry != nil && entry.byTarget[targetOf(c)] != nil {
			results[i].Charged, results[i].RetryAfter = false, c.Limit.Lease
		}
	}
}

// flushCorrections sends the corrections of some keys, and waits for the answers.
// Unless evenIfPostponed is set, it sends only those that are due.
func (f *Fallback) flushCorrections(evenIfPostponed bool) {
	if f.corrections.count.Load() == 0 {
		return
	}
	var sending sync.WaitGroup
	for _, charges := range f.nextCorrections(evenIfPostponed) {
		sending.Go(func() {
			results, err := f.shared.Spend(context.Background(), charges)
			Outcome(charges, results, err, func(outcome []Result) { f.settleCorrections(charges, outcome) })
		})
	}
	sending.Wait()
}

// nextCorrections visits up to flushKeys keys, and returns requests for their unsent corrections,
// which are then in flight. It removes the corrections that are done, or whose time is over.
func (f *Fallback) nextCorrections(evenIfPostponed bool) (requests [][]Charge) {
	const mostCharges = 256
	f.mu.Lock()
	defer f.mu.Unlock()
	cs, now, visited := &f.corrections, f.now(), 0
	for key, entry := range cs.byKey {
		visited++
		if visited > flushKeys {
			break
		}
		if now < entry.notBefore && !evenIfPostponed {
			continue
		}
		var charges []Charge
		for target, sum := range entry.byTarget {
			isOver := target.end != 0 && target.end <= now
			switch {
			case sum.inFlight != 0:
			case sum.unsent == 0 || isOver:
				delete(entry.byTarget, target)
				cs.count.Add(-1)
			default:
				charges = append(charges, sum.takeUnsent())
			}
		}
		requests = slices.AppendSeq(requests, slices.Chunk(charges, mostCharges))
		if len(entry.byTarget) == 0 {
			delete(cs.byKey, key)
		}
	}
	return requests
}

// takeUnsent returns the charge for all that is unsent, which is then in flight.
func (sum *correction) takeUnsent() Charge {
	c := sum.charge
	c.Cost, c.Pool = uint64(max(sum.unsent, -sum.unsent)), 0
	switch {
	case sum.unsent < 0:
		c.Op = Undo
	case model.IsLease(&c):
		c.Op = AddLeases
	default: // a mark
		c.Op, c.Overdraft = Spend, AlwaysOverdraw
	}
	sum.inFlight, sum.unsent = sum.unsent, 0
	return c
}

// settleCorrections records what the shared store did with corrections that were in flight.
func (f *Fallback) settleCorrections(charges []Charge, outcome []Result) {
	f.cacheUsage(charges, outcome)
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range charges {
		c := &charges[i]
		entry := f.corrections.byKey[c.Key]
		sum := entry.byTarget[targetOf(c)]
		if wasNotApplied(&outcome[i]) {
			sum.unsent += sum.inFlight
			entry.postpone(c, f.now())
		}
		sum.inFlight = 0
	}
	f.backlog.learn(charges, outcome, f.now(), f.options.Replicas())
}

// wasNotApplied reports whether the shared store is known not to have applied a charge.
func wasNotApplied(outcome *Result) bool { return !outcome.Charged && !outcome.Unknown }
