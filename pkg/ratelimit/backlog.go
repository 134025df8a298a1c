package ratelimit

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// maxBacklog is the most tallies of costs that a [Fallback] keeps. It has room for as many of undos and leases.
const maxBacklog = 200_000

// backlog holds what a replica has done without the shared store, until that store has it too.
// All but keys needs the lock of the [Fallback].
type backlog struct {
	byKey map[string]*keyBacklog
	// flushOrder has the same values, the next to be flushed first.
	flushOrder []*keyBacklog
	// keys is the size of byKey.
	keys atomic.Int64

	// costs and others count the tallies. Apart, a flood of new clients cannot keep a lease from being counted or freed.
	costs, others room
	// dropped counts the charges that the shared store never got, because there was no room here.
	dropped uint64
}

// keyBacklog is the backlog of one key.
type keyBacklog struct {
	key     string
	tallies []*tally
	// estimate is the usage that this replica decides on. It is what the shared store
	// showed at answeredAt, with all that it is presumed to lack.
	estimate   model.Usage
	answeredAt Time
	// decided is the local decision that left the estimate. It is nil if an answer did.
	decided *decided
}

func (b *backlog) isEmpty() bool { return b.keys.Load() == 0 }

// decided is a charge with its local result.
type decided struct {
	charge Charge
	result Result
}

type room struct{ used, most int }

func (b *backlog) roomOf(c *Charge) *room {
	if c.Op == Spend {
		return &b.costs
	}
	return &b.others
}

// hasRoomFor reports whether a charge may start a tally. Those of unprotected keys
// go only into the first half, so that a flood of them leaves room for customers.
func (b *backlog) hasRoomFor(c *Charge) bool {
	r := b.roomOf(c)
	if c.Protected {
		return r.used < r.most
	}
	return r.used < r.most/2
}

// find returns the tally that a charge belongs to, or nil. The charge must have its Undoes.
func (b *backlog) find(c *Charge) *tally {
	if key := b.byKey[c.Key]; key != nil {
		end := endOf(c)
		for _, t := range key.tallies {
			isOfKind := t.charge.Op == c.Op && model.IsLease(&t.charge) == model.IsLease(c)
			if isOfKind && t.end == end && t.isOfLimit(c) {
				return t
			}
		}
	}
	return nil
}

// start adds an empty tally for a charge. cached is the latest usage that is known of its key.
func (b *backlog) start(c *Charge, cached usageEntry) *tally {
	key := b.byKey[c.Key]
	if key == nil {
		key = &keyBacklog{key: c.Key, estimate: cached.usage, answeredAt: cached.writtenAt}
		b.byKey[c.Key] = key
		b.flushOrder = append(b.flushOrder, key)
		b.keys.Add(1)
	}
	t := newTally(c)
	key.tallies = append(key.tallies, t)
	b.roomOf(c).used++
	return t
}

// takeBack takes up to cost off what is unsent of the charge that c undoes, and returns how much it took.
func (b *backlog) takeBack(c Charge, cost uint64) uint64 {
	c.Op = Spend
	if model.IsLease(&c) {
		c.Op = AddLeases
	}
	t := b.find(&c)
	if t == nil {
		return 0
	}
	taken := min(t.unsent, cost)
	t.unsent -= taken
	return taken
}

// presumed returns how much of a charge's limit the shared store is presumed to lack.
func (b *backlog) presumed(c *Charge, now Time, replicas int) (cost uint64) {
	if key := b.byKey[c.Key]; key != nil {
		for _, t := range key.tallies {
			if t.charge.Op == Spend && t.isOfLimit(c) {
				cost = addCosts(cost, t.presumed(now, replicas))
			}
		}
	}
	return cost
}

// leaseChanges yields, by the end of their slots, the leases of a charge's limit that this replica
// has taken without the shared store, and as negative amounts those that it has given back.
// It presumes as many again for each other replica.
func (b *backlog) leaseChanges(c *Charge, replicas int) iter.Seq2[Time, model.Amount] {
	return func(yield func(Time, model.Amount) bool) {
		key := b.byKey[c.Key]
		if key == nil {
			return
		}
		for _, t := range key.tallies {
			if !model.IsLease(&t.charge) || !haveOneLength(&t.charge, c) {
				continue
			}
			change := model.Amount(t.unsent+t.unanswered) * model.Amount(replicas)
			if t.charge.Op == Undo {
				change = -change
			}
			if !yield(t.end, change) {
				return
			}
		}
	}
}

// learn brings the keys that have a backlog up to date with the shared store's answer.
func (b *backlog) learn(charges []Charge, results []Result, now Time, replicas int) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		key := b.byKey[c.Key]
		if key == nil || !isFromStore(result) {
			continue
		}
		if c.Op == Set {
			b.remove(key, func(t *tally) bool { return t.charge.Op == Spend && t.since <= result.At })
		}
		if !isStale(result.At, key.answeredAt) {
			key.estimateFrom(result, max(now, result.At), replicas)
		}
	}
}

// estimateFrom replaces the estimate by an answer with the presumed costs on top. It adds them at now:
// at the time of the answer, they would drain early or fall into a window that has ended.
func (key *keyBacklog) estimateFrom(answer *Result, now Time, replicas int) {
	state := step.State{Usage: answer.Usage}
	for _, t := range key.tallies {
		c := &t.charge
		if c.Op != Spend {
			continue
		}
		if cost := t.presumed(now, replicas); cost > 0 {
			state.Prepare(c, now)
			state.Add(c, step.ToAmount(&c.Limit, cost), now)
			state.Encode(&c.Limit)
		}
	}
	key.estimate, key.answeredAt, key.decided = state.Usage, answer.At, nil
}

// remove drops some of a key's tallies.
func (b *backlog) remove(key *keyBacklog, matches func(*tally) bool) {
	key.tallies = slices.DeleteFunc(key.tallies, func(t *tally) bool {
		isMatch := matches(t)
		if isMatch {
			b.roomOf(&t.charge).used--
		}
		return isMatch
	})
}

// next returns the key whose turn it is to be flushed, without the tallies that are done.
// If it has none left, it leaves the backlog.
func (b *backlog) next(now Time) *keyBacklog {
	key := b.flushOrder[0]
	b.flushOrder[0] = nil
	b.flushOrder = b.flushOrder[1:]

	b.remove(key, func(t *tally) bool { return t.isDone(now) })
	if len(key.tallies) > 0 {
		b.flushOrder = append(b.flushOrder, key)
	} else {
		delete(b.byKey, key.key)
		b.keys.Add(-1)
	}
	return key
}
