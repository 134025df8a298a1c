package ratelimit

import (
	"slices"
	"sync/atomic"
)

// maxBacklog is the most keys that a [Fallback] keeps costs for.
const maxBacklog = 200_000

// backlog is the costs that a replica admitted alone, by key, until the shared
// store has them. All but its counters need the lock of the [Fallback].
type backlog struct {
	byKey map[string]*pendingKey
	// queue has the same keys, in the order in which they are flushed.
	queue   []*pendingKey
	maxKeys int

	keys atomic.Int64
	// dropped counts the charges that were admitted alone and found no room here.
	dropped atomic.Uint64
}

// pendingKey is a key that has a backlog.
type pendingKey struct {
	// shown is the latest usage that the shared store showed, at shownAt.
	// expected is the same, less what this replica is about to give back.
	shown, expected Usage
	shownAt         Time
	// view is what this replica decides on: expected, plus the costs below, plus
	// as much again for each other replica, whose backlog it cannot see.
	view  Usage
	costs []pendingCost
	// since is a time before which none of the costs was admitted. A reset can be
	// announced late, and must not clear what came after it.
	since Time
	// fewestReplicas is the smallest weight with which a cost has entered the view.
	fewestReplicas int
	// agedAt is when the recent costs were last aged, or 0.
	agedAt Time
}

// pendingCost is what was admitted alone against one limit, in whole costs.
type pendingCost struct {
	// charge is the latest that was.
	charge Charge
	// unsent is known not to be in the shared store, and sent is on its way there.
	unsent, sent uint64
	// recent has arrived lately, and older a little before. The other replicas'
	// backlogs may not have, so the view still leaves room for them.
	recent, older uint64
}

func (c pendingCost) isEmpty() bool { return c.unsent+c.sent+c.recent+c.older == 0 }

// wholeCost is the cost that the charge adds, no larger than a usage can hold.
func (c *Charge) wholeCost() uint64 { return c.Limit.wholeCosts(c.Amount()) }

// add is a sum of costs that cannot wrap round.
func add(sum, cost uint64) uint64 { return min(sum+cost, uint64(maxAmount)) }

// costOf returns the pending cost of the charge's limit, or nil. All windows of a key count as one.
func (p *pendingKey) costOf(c *Charge) *pendingCost {
	if p == nil {
		return nil
	}
	at := slices.IndexFunc(p.costs, func(cost pendingCost) bool {
		same := &cost.charge
		return !c.Limit.IsBucket() || same.Group == c.Group && same.Place == c.Place && same.Limit == c.Limit
	})
	if at < 0 {
		return nil
	}
	return &p.costs[at]
}

// admit notes a cost whose call to the shared store has no known outcome yet.
// Unknown clients get half of the backlog, so that a flood of them costs no customer its place.
func (b *backlog) admit(c *Charge, seen row, now Time, replicas int) {
	p := b.byKey[c.Key]
	if p == nil {
		if len(b.byKey) >= b.maxKeys || len(b.byKey) >= b.maxKeys/2 && !c.Protected {
			return
		}
		p = &pendingKey{shown: seen.usage, expected: seen.usage, shownAt: seen.written, since: now, fewestReplicas: replicas}
		b.byKey[c.Key], b.queue = p, append(b.queue, p)
		b.keys.Add(1)
	}
	cost := p.costOf(c)
	if cost == nil {
		p.costs = append(p.costs, pendingCost{})
		cost = &p.costs[len(p.costs)-1]
	}
	cost.charge = *c
	p.gatherUnsent(cost)
	// Once this cost is in the view, it no longer shows that the earlier ones have expired.
	p.trim(cost, now)
	cost.sent = add(cost.sent, c.wholeCost())
	p.fewestReplicas = min(p.fewestReplicas, replicas)
}

// gatherUnsent moves to cost what its bucket has unsent under other rules.
// Kept apart, each part could be as large as the whole bucket.
func (p *pendingKey) gatherUnsent(cost *pendingCost) {
	for i := range p.costs {
		other := &p.costs[i]
		if other != cost && sameBucket(&other.charge, &cost.charge) {
			cost.unsent = add(cost.unsent, other.unsent)
			other.unsent = 0
		}
	}
}

// settle notes what the shared store did with an admitted cost.
func (b *backlog) settle(c *Charge, outcome *Result) {
	cost := b.byKey[c.Key].costOf(c)
	if cost == nil {
		if !outcome.Charged && !outcome.Unknown {
			b.dropped.Add(1)
		}
		return
	}
	// A reset may have cleared part of it meanwhile.
	settled := min(cost.sent, c.wholeCost())
	cost.sent -= settled
	switch {
	case outcome.Charged:
		cost.recent = add(cost.recent, settled)
	case !outcome.Unknown:
		cost.unsent = add(cost.unsent, settled)
	}
}

// giveBack takes a refund or an undo off what has not been sent, and returns how much that was.
func (b *backlog) giveBack(c *Charge) (given uint64) {
	if cost := b.byKey[c.Key].costOf(c); cost != nil {
		given = min(cost.unsent, c.wholeCost())
		cost.unsent -= given
	}
	return given
}

// learn brings the keys that have a backlog up to date with the shared store's answer.
func (b *backlog) learn(charges []Charge, results []Result, now Time, replicas int) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		p := b.byKey[c.Key]
		if p == nil || !result.fromStore() {
			continue
		}
		isNews := !overtaken(result.At, p.shownAt) && (result.At != p.shownAt || result.Usage != p.shown)
		if isNews {
			p.shown, p.expected, p.shownAt = result.Usage, result.Usage, result.At
		}
		if c.Op == Set && !overtaken(result.At, max(p.shownAt, p.since)) {
			for n := range p.costs {
				p.costs[n] = pendingCost{charge: p.costs[n].charge}
			}
			p.since = result.At + 1
		}
		p.rebuildView(now, replicas)
	}
}

// expectUndo takes a cost out of the view before the shared store has given it back.
func (p *pendingKey) expectUndo(undo *Charge, now Time, replicas int) {
	cell := Cell{Usage: p.expected}
	cell.open(undo, p.shownAt)
	cell.add(undo, -undo.Amount(), p.shownAt)
	cell.encode(&undo.Limit)
	p.expected = cell.Usage
	p.rebuildView(now, replicas)
}

// level returns how much of the charge's limit is in use in the view.
func (p *pendingKey) level(c *Charge, now Time) Amount {
	cell := Cell{Usage: p.view}
	cell.open(c, now)
	return cell.level(c, now)
}

// trim forgets the costs that no longer count at now, because their bucket has
// drained or their window has turned. It returns the most that can still count.
func (p *pendingKey) trim(cost *pendingCost, now Time) (most uint64) {
	l := &cost.charge.Limit
	used := l.wholeCosts(p.level(&cost.charge, now) + l.one() - 1)
	replicas := uint64(p.fewestReplicas)
	most = (used + replicas - 1) / replicas
	if l.IsBucket() && cost.charge.Overdraft == NoOverdraft {
		most = min(most, l.Size) // a flood that was let in leaves it empty, not in debt
	}
	cost.unsent = min(cost.unsent, most)
	cost.recent = min(cost.recent, most)
	cost.older = min(cost.older, most-cost.recent)
	return most
}

// rebuildView works the view out afresh. The costs count from now: from the last
// answer, they would drain early or fall into a window that has ended.
func (p *pendingKey) rebuildView(now Time, replicas int) {
	now = max(now, p.shownAt)
	cell := Cell{Usage: p.expected}
	for i := range p.costs {
		cost := &p.costs[i]
		c := &cost.charge
		most := p.trim(cost, now)
		own := min(cost.unsent+cost.sent, most)
		ofEachOther := min(own+cost.recent+cost.older, most)
		cell.open(c, now)
		cell.add(c, c.Limit.amountOf(own+ofEachOther*uint64(replicas-1)), now)
	}
	cell.encode(&p.costs[0].charge.Limit)
	p.view = cell.Usage
	p.fewestReplicas = min(p.fewestReplicas, replicas)
}
