package ratelimit

import (
	"slices"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// maxBacklog is the most keys that a [Fallback] keeps costs for.
const maxBacklog = 200_000

// backlog holds the costs that a replica admitted locally, by key, until the shared
// store has them. All but its counters need the lock of the [Fallback].
type backlog struct {
	byKey map[string]*backlogEntry
	// flushOrder has the same entries, the next to be flushed first.
	flushOrder []*backlogEntry
	maxKeys    int

	// keys is the size of byKey.
	keys atomic.Int64
	// dropped counts the charges that were admitted locally and found no room here.
	dropped atomic.Uint64
}

// backlogEntry is the backlog of one key.
type backlogEntry struct {
	// sharedUsage is the latest usage that the shared store showed, at sharedAt.
	sharedUsage model.Usage
	sharedAt    Time
	// expectedUsage is sharedUsage less the undos that this replica is sending.
	expectedUsage model.Usage
	// localUsage is what this replica decides on: expectedUsage, plus the costs below,
	// plus as much again for each other replica, whose backlog it cannot see.
	localUsage model.Usage
	// costs has an item for each limit of the key.
	costs []backlogCost
	// since is a time before which none of the costs was admitted. A reset can be
	// announced late, and must not clear what came after it.
	since Time
	// fewestReplicas is the smallest weight with which a cost has entered localUsage.
	fewestReplicas int
	// agedAt is when the delivered costs were last aged, or 0.
	agedAt Time
}

// backlogCost is what was admitted locally against one limit, in whole costs.
//
// A cost starts as inFlight, since the call that failed may yet arrive. If it did
// not, the cost becomes unsent, and inFlight again with the next flush. Once the
// shared store has it, it is delivered, then deliveredEarlier, and then forgotten.
type backlogCost struct {
	// charge is the latest charge of the limit that was admitted.
	charge Charge
	// unsent is known not to be in the shared store, and inFlight is on its way there.
	unsent, inFlight uint64
	// delivered and deliveredEarlier are in the shared store. The other replicas'
	// backlogs may not be yet, so the local usage still leaves room for those.
	delivered, deliveredEarlier uint64
}

func (c backlogCost) isEmpty() bool { return c.unsent+c.inFlight+c.delivered+c.deliveredEarlier == 0 }

// wholeCost returns the cost that a charge adds, no larger than a usage can hold.
func wholeCost(c *Charge) uint64 { return step.ToCost(&c.Limit, step.AmountOf(c)) }

// addCosts returns a sum that cannot overflow.
func addCosts(a, b uint64) uint64 { return min(a+b, uint64(step.MaxAmount)) }

// costOf returns the backlog of the charge's limit, or nil. All windows of a key
// and a length share one. The entry may be nil.
func (e *backlogEntry) costOf(c *Charge) *backlogCost {
	if e == nil {
		return nil
	}
	at := slices.IndexFunc(e.costs, func(cost backlogCost) bool {
		if c.Limit.IsBucket() {
			return model.SameShape(&cost.charge, c)
		}
		return model.KindOf(cost.charge.Limit.Window) == model.KindOf(c.Limit.Window)
	})
	if at < 0 {
		return nil
	}
	return &e.costs[at]
}

// hasRoomFor reports whether a charge's key may be added. Unprotected keys are
// added only to the first half, so that a flood of them leaves room for customers.
func (b *backlog) hasRoomFor(c *Charge) bool {
	if c.Protected {
		return len(b.byKey) < b.maxKeys
	}
	return len(b.byKey) < b.maxKeys/2
}

// add records a cost that was admitted locally, and whose call to the shared store
// has no known outcome yet. cached is the key's usage before the cost.
func (b *backlog) add(c *Charge, cached usageEntry, now Time, replicas int) {
	entry := b.byKey[c.Key]
	if entry == nil {
		if !b.hasRoomFor(c) {
			return
		}
		entry = &backlogEntry{
			sharedUsage:    cached.usage,
			sharedAt:       cached.writtenAt,
			expectedUsage:  cached.usage,
			since:          now,
			fewestReplicas: replicas,
		}
		b.byKey[c.Key] = entry
		b.flushOrder = append(b.flushOrder, entry)
		b.keys.Add(1)
	}
	cost := entry.costOf(c)
	if cost == nil {
		entry.costs = append(entry.costs, backlogCost{})
		cost = &entry.costs[len(entry.costs)-1]
	}
	cost.charge = *c
	cost.charge.Undoes = nil // a Spend has no use for it, and it may be the caller's memory
	entry.mergeUnsent(cost)
	// Trim first: once this cost is in the local usage, that no longer shows whether the earlier ones have expired.
	entry.trim(cost, now)
	cost.inFlight = addCosts(cost.inFlight, wholeCost(c))
	entry.fewestReplicas = min(entry.fewestReplicas, replicas)
}

// mergeUnsent moves into cost what the same bucket has unsent under earlier rules.
// Kept apart, each part could be as large as the whole bucket.
func (e *backlogEntry) mergeUnsent(cost *backlogCost) {
	for i := range e.costs {
		other := &e.costs[i]
		if other != cost && cost.charge.Limit.IsBucket() && step.SameBucket(&other.charge, &cost.charge) {
			cost.unsent = addCosts(cost.unsent, other.unsent)
			other.unsent = 0
		}
	}
}

// settle records what the shared store did with a cost that was in flight.
func (b *backlog) settle(c *Charge, outcome *Result) {
	notApplied := wasNotApplied(outcome)
	cost := b.byKey[c.Key].costOf(c)
	if cost == nil {
		if notApplied {
			b.dropped.Add(1)
		}
		return
	}
	// A reset may have cleared part of it meanwhile.
	settled := min(cost.inFlight, wholeCost(c))
	cost.inFlight -= settled
	switch {
	case outcome.Charged:
		cost.delivered = addCosts(cost.delivered, settled)
	case notApplied:
		cost.unsent = addCosts(cost.unsent, settled)
	}
}

// giveBack takes a refund or an undo off the unsent cost, and returns how much it took.
func (b *backlog) giveBack(c *Charge) uint64 {
	cost := b.byKey[c.Key].costOf(c)
	if cost == nil {
		return 0
	}
	given := min(cost.unsent, wholeCost(c))
	cost.unsent -= given
	return given
}

// learn brings the keys that have a backlog up to date with the shared store's answer.
func (b *backlog) learn(charges []Charge, results []Result, now Time, replicas int) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		entry := b.byKey[c.Key]
		if entry == nil || !isFromStore(result) {
			continue
		}
		alreadyKnown := result.At == entry.sharedAt && result.Usage == entry.sharedUsage
		if !alreadyKnown && !isStale(result.At, entry.sharedAt) {
			entry.sharedUsage, entry.sharedAt = result.Usage, result.At
			entry.expectedUsage = result.Usage
		}
		if c.Op == Set && !isStale(result.At, max(entry.sharedAt, entry.since)) {
			entry.clearCosts(result.At)
		}
		entry.rebuildLocalUsage(now, replicas)
	}
}

// clearCosts forgets all costs, because the usage was reset.
func (e *backlogEntry) clearCosts(resetAt Time) {
	for i := range e.costs {
		e.costs[i] = backlogCost{charge: e.costs[i].charge}
	}
	e.since = resetAt + 1
}

// expectUndo takes a cost out of the local usage before the shared store has given it back.
func (e *backlogEntry) expectUndo(undo *Charge, now Time, replicas int) {
	state := step.State{Usage: e.expectedUsage}
	state.Prepare(undo, e.sharedAt)
	state.Add(undo, -step.AmountOf(undo), e.sharedAt)
	state.Encode(&undo.Limit)
	e.expectedUsage = state.Usage
	e.rebuildLocalUsage(now, replicas)
}

// localLevel returns how much of the charge's limit the local usage takes up.
func (e *backlogEntry) localLevel(c *Charge, now Time) model.Amount {
	state := step.State{Usage: e.localUsage}
	state.Prepare(c, now)
	return state.Level(c, now)
}

// localUsed is like localLevel, but for a quota it is the sum of the three parts.
func (e *backlogEntry) localUsed(c *Charge, now Time) model.Amount {
	state := step.State{Usage: e.localUsage}
	state.Prepare(c, now)
	return state.Used(c, now)
}

// trim forgets the costs that no longer count at now, because their bucket has
// drained or their window has ended. It returns the most that can still count,
// which is this replica's share of the local usage.
func (e *backlogEntry) trim(cost *backlogCost, now Time) (most uint64) {
	l := &cost.charge.Limit
	used := step.ToCostRoundedUp(l, e.localUsed(&cost.charge, now))
	replicas := uint64(e.fewestReplicas)
	most = (used + replicas - 1) / replicas
	if l.IsBucket() && cost.charge.Overdraft == NoOverdraft && !cost.charge.Reserve {
		most = min(most, l.Size) // a flood that AllowAll let in leaves the bucket empty, not in debt
	}
	cost.unsent = min(cost.unsent, most)
	cost.delivered = min(cost.delivered, most)
	cost.deliveredEarlier = min(cost.deliveredEarlier, most-cost.delivered)
	return most
}

// rebuildLocalUsage works out localUsage from expectedUsage and the costs. It adds
// them at now: at sharedAt, they would drain early or fall into a window that has ended.
func (e *backlogEntry) rebuildLocalUsage(now Time, replicas int) {
	now = max(now, e.sharedAt)
	state := step.State{Usage: e.expectedUsage}
	for i := range e.costs {
		cost := &e.costs[i]
		c := &cost.charge
		most := e.trim(cost, now)
		own := min(cost.unsent+cost.inFlight, most)
		ofEachOther := min(own+cost.delivered+cost.deliveredEarlier, most)
		total := own + ofEachOther*uint64(replicas-1)
		state.Prepare(c, now)
		state.Add(c, step.ToAmount(&c.Limit, total), now)
	}
	state.Encode(&e.costs[0].charge.Limit)
	e.localUsage = state.Usage
	e.fewestReplicas = min(e.fewestReplicas, replicas)
}
