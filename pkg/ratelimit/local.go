package ratelimit

import (
	"context"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is how a [Fallback] decides a request by itself.

const (
	// maxLocalRetryAfter is the longest wait that one of several replicas gives with a
	// local refusal. The others may have room, or the shared store may soon be back.
	maxLocalRetryAfter = 5 * time.Second
	// deniedRetryAfter is the wait in the mode DenyAll.
	deniedRetryAfter = time.Second
)

// spendLocally decides valid charges whose call to the shared store has failed with err.
// It reconciles the two decisions once the call's outcome is known.
func (f *Fallback) spendLocally(ctx context.Context, charges []Charge, mode Mode, err error) []Result {
	call := localCall{charges: model.AppendCopies(nil, charges), effects: make([]effect, len(charges))}

	f.mu.Lock()
	results := f.decide(ctx, chargesInMode(mode, charges))
	for i := range charges {
		if results[i].Charged {
			call.effects[i] = f.keep(call.charges[i], results[i])
		}
	}
	f.saveEstimates(charges, results)
	f.mu.Unlock()

	f.reconcileLater(call, nil, err)
	if mode != Share {
		answerByMode(mode, charges, results)
	}
	return results
}

// decide runs a request on this replica's estimates, and stores nothing. The caller holds f.mu.
func (f *Fallback) decide(ctx context.Context, charges []Charge) []Result {
	now, replicas := f.now(), f.options.Replicas()
	states := step.StatesFor(charges, func(i int) model.Usage {
		if key := f.backlog.byKey[charges[i].Key]; key != nil {
			return key.estimate
		}
		return f.cache.get(&charges[i], now).usage
	})
	for i := range charges {
		if c := &charges[i]; c.Limit.Algorithm == Concurrent {
			states[i].Estimate(c, f.backlog.leaseChanges(c, replicas), now)
		}
	}

	results := make([]Result, len(charges))
	floors := f.localFloors(charges, now, replicas)
	step.Step{Now: now, MaxHold: step.MaxHold(ctx), Weight: replicas, WithoutStore: true, Floors: floors}.Apply(charges, states, results)
	for i := range results {
		result := &results[i]
		result.Degraded = true
		result.Expired = 0 // the shared store will count them
		if replicas > 1 && result.RetryAfter != Never {
			result.RetryAfter = min(result.RetryAfter, maxLocalRetryAfter)
		}
	}
	return results
}

// localFloors returns the floors for a decision without the shared store. They have the holds
// that this replica has taken or freed without it. The caller holds f.mu.
func (f *Fallback) localFloors(charges []Charge, now Time, replicas int) []Floor {
	floors := step.AppendFloors(nil, charges, true)
	next := 0
	for i := range charges {
		if charges[i].Quota == nil {
			continue
		}
		floor := &floors[next]
		next++
		for end, amount := range f.backlog.leaseChanges(&charges[i], replicas) {
			if end > now {
				floor.Held = min(max(floor.Held+int64(amount), -MaxCount), MaxCount)
			}
		}
	}
	return floors
}

// keep notes a charge that this replica has carried out: with its keeper, or in the backlog. The caller holds f.mu.
func (f *Fallback) keep(c Charge, result Result) effect {
	switch {
	case isKeptCost(&c):
		entry := result.Quota.Entry
		c.Quota.Keeper.Expect(&entry)
		return effect{entry: &entry}

	case c.Op == Spend && model.IsLease(&c):
		// The caller will give back this lease, and not one that the shared store takes late. So it is sent in any case.
		c.Op, c.Undoes = AddLeases, &result
		f.resolve(&c, f.addToBacklog(&c), &Result{})
		return effect{}

	case c.Op == Spend:
		c.Undoes = &result
		return f.addToBacklog(&c)

	case c.Op == Undo:
		return f.addToBacklog(&c)
	}
	return effect{}
}

// isKeptCost reports whether a charge may change counts that have a keeper.
func isKeptCost(c *Charge) bool { return model.KeeperOf(c) != nil && !c.Reserve }

// addToBacklog counts a charge as unanswered, if there is room. The caller holds f.mu.
func (f *Fallback) addToBacklog(c *Charge) effect {
	added := effect{cost: wholeCost(c)}
	if added.cost == 0 {
		return added
	}
	now := f.now()
	added.tally = f.backlog.find(c)
	if added.tally == nil && f.backlog.hasRoomFor(c) {
		added.tally = f.backlog.start(c, f.cache.get(c, now))
	}
	if added.tally != nil {
		added.tally.add(c, now, f.options.Replicas())
	}
	return added
}

// saveEstimates stores the usage that a decision has left. The caller holds f.mu.
func (f *Fallback) saveEstimates(charges []Charge, results []Result) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		// Leases and holds are read from the backlog, and a keeper has its quota's counts.
		isKnownElsewhere := c.Limit.Algorithm == Concurrent || model.KeeperOf(c) != nil
		if !result.Changed || isKnownElsewhere {
			continue
		}
		if key := f.backlog.byKey[c.Key]; key != nil {
			key.estimate, key.decided = result.Usage, &decided{Charge{Key: c.Key, Limit: c.Limit, Protected: c.Protected}, *result}
		} else {
			f.cache.put(c, result)
		}
	}
}

// chargesInMode returns charges that spend what the mode admits: everything for AllowAll,
// and nothing for DenyAll. A cost that was already incurred counts in every mode.
func chargesInMode(mode Mode, charges []Charge) []Charge {
	if mode == Share {
		return charges
	}
	charges = slices.Clone(charges)
	for i := range charges {
		switch c := &charges[i]; {
		case c.Op != Spend || c.Overdraft == AlwaysOverdraw:
		case mode == AllowAll:
			c.Overdraft = AlwaysOverdraw
		default:
			c.Cost = 0
		}
	}
	return charges
}

// answerByMode makes results admit or refuse their request as AllowAll or DenyAll says.
func answerByMode(mode Mode, charges []Charge, results []Result) {
	for i := range results {
		result := &results[i]
		result.Unchecked, result.RetryAfter, result.Delay = true, 0, 0
		if mode == DenyAll && charges[i].Op == Spend {
			result.RetryAfter = deniedRetryAfter
		}
	}
}
