package ratelimit

import (
	"context"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is how a [Fallback] decides locally, and then reconciles that with the shared store.

// maxLocalRetryAfter is the longest wait that one of several replicas gives with a
// local refusal. The others may have room, or the shared store may soon be back.
const maxLocalRetryAfter = 5 * time.Second

// evaluateLocally runs a request on the local usage, and stores nothing. The caller holds f.mu.
func (f *Fallback) evaluateLocally(ctx context.Context, charges []Charge) []Result {
	now, replicas := f.now(), f.options.Replicas()
	states := step.StatesFor(charges, func(i int) model.Usage {
		if entry := f.backlog.byKey[charges[i].Key]; entry != nil {
			return entry.localUsage
		}
		return f.cache.get(&charges[i], now).usage
	})
	for i := range charges {
		if c := &charges[i]; c.Limit.Algorithm == Concurrent {
			states[i].Estimate(c, f.corrections.leaseChanges(c, replicas), now)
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

// saveLocally stores the usage that evaluateLocally has worked out. The caller holds f.mu.
func (f *Fallback) saveLocally(charges []Charge, results []Result) {
	for i := range charges {
		c, result := &charges[i], &results[i]
		entry := f.backlog.byKey[c.Key]
		switch {
		case !result.Changed:
		case c.Limit.Algorithm == Concurrent: // its changes are kept as corrections
		case model.KeeperOf(c) != nil: // its keeper has the counts, and its holds are corrections
		case entry == nil:
			f.cache.put(c, result)
		case c.Op == Undo && !c.Undoes.Degraded && !model.IsLease(c):
			// This replica may never have seen that cost, so it must not come off the backlog.
			entry.expectUndo(new(stillCounted(*c, result.At)), result.At, f.options.Replicas())
		default:
			entry.localUsage = result.Usage
		}
	}
}

// stillCounted returns an undo with only as much of its cost as still counts at now.
func stillCounted(undo Charge, now Time) Charge {
	undo.Cost = step.ToCostRoundedUp(&undo.Limit, step.Step{Now: now}.StillCounted(&undo))
	return undo
}

// spendLocally decides a request, and puts what it spends in the backlog.
func (f *Fallback) spendLocally(ctx context.Context, charges []Charge, mode Mode) []Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	results := f.evaluateLocally(ctx, chargesInMode(mode, charges))
	for i := range charges {
		c, result := &charges[i], &results[i]
		switch {
		case isKeptCost(c):
			c.Quota.Keeper.Expect(&result.Quota.Entry)
		case c.Op != Spend || !result.Charged:
		case isPlainCost(c):
			f.backlog.add(c, f.cache.get(c, result.At), result.At, f.options.Replicas())
		case model.IsLease(c):
			restore := *c
			restore.Op, restore.Undoes = AddLeases, result
			f.addCorrection(&restore)
		default:
			f.addCorrection(c)
		}
	}
	f.saveLocally(charges, results)
	return results
}

// chargesInMode returns charges that spend what the mode admits: everything for
// AllowAll, and nothing for DenyAll. A cost that was already incurred counts in every mode,
// and so does a mark.
func chargesInMode(mode Mode, charges []Charge) []Charge {
	if mode == Share {
		return charges
	}
	charges = slices.Clone(charges)
	for i := range charges {
		c := &charges[i]
		if c.Op != Spend || c.Overdraft == AlwaysOverdraw || c.Limit.Algorithm == Once {
			continue
		}
		if mode == AllowAll {
			c.Overdraft = AlwaysOverdraw
		} else {
			c.Cost = 0
		}
	}
	return charges
}

// chargedFlags returns the Charged of each result.
func chargedFlags(results []Result) []bool {
	charged := make([]bool, len(results))
	for i := range results {
		charged[i] = results[i].Charged
	}
	return charged
}

// undoLocally takes back costs that were admitted locally: from the backlog, or
// from the shared store if they have been sent there since.
func (f *Fallback) undoLocally(undos []Charge) []Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	results := f.evaluateLocally(context.Background(), undos)
	f.saveLocally(undos, results)
	var alreadySent []Charge
	for _, undo := range model.AppendCopies(nil, undos) {
		undo = stillCounted(undo, results[0].At) // the backlog may have costs of a later period by now
		undo.Cost -= f.backlog.giveBack(&undo)
		if undo.Cost > 0 {
			alreadySent = append(alreadySent, undo)
		}
	}
	f.undoInShared(alreadySent)
	return results
}

// The shared store does not know of the backlog yet, neither this replica's nor
// the others'. So while a key has one, its requests must also fit the local usage.
// refuseForBacklog checks that before the call, and overruleForBacklog after it.

// limitsByBacklog reports whether any request may have to be checked in this way.
func (f *Fallback) limitsByBacklog() bool {
	return f.backlog.keys.Load() > 0 && f.options.Mode == Share
}

// refuseForBacklog returns a request's results if a key with a backlog refuses it. Otherwise it returns nil.
func (f *Fallback) refuseForBacklog(ctx context.Context, charges []Charge) []Result {
	if !f.limitsByBacklog() || slices.ContainsFunc(charges, appliesIfRefused) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	hasBacklog := func(c Charge) bool { return f.backlog.byKey[c.Key] != nil }
	if !slices.ContainsFunc(charges, hasBacklog) {
		return nil
	}
	results := f.evaluateLocally(ctx, charges)
	wait := step.CombineWaits(charges, func(i int) time.Duration {
		if hasBacklog(charges[i]) {
			return results[i].RetryAfter
		}
		return 0
	})
	if wait == 0 {
		return nil
	}
	f.saveLocally(charges, results)
	return results
}

// overruleForBacklog refuses a request that the shared store has admitted, if the
// backlog leaves no room for it. It changes results, and gives the costs back.
func (f *Fallback) overruleForBacklog(ctx context.Context, charges []Charge, results []Result) {
	if !f.limitsByBacklog() || RetryAfter(charges, results) > 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	overruled := false
	for i := range charges {
		c, result := &charges[i], &results[i]
		entry := f.backlog.byKey[c.Key]
		canRefuse := c.Op == Spend && c.Cost > 0 && !c.Shadow
		if entry == nil || !canRefuse || !result.Fits() {
			continue
		}
		// The local usage has this request's cost in it already.
		levelBefore := entry.localLevel(c, max(result.At, entry.sharedAt)) - step.AmountOf(c)
		if levelBefore > step.Ceiling(c, step.MaxHold(ctx)) {
			result.RetryAfter, result.Remaining = time.Second, 0
			overruled = true
		}
	}
	if !overruled {
		return
	}

	wasCharged := chargedFlags(results)
	step.MarkCharged(charges, results)
	var undos []Charge
	for i := range charges {
		if wasCharged[i] && !results[i].Charged {
			undos = append(undos, charges[i].Undo(results[i]))
			withholdEntry(&results[i])
		}
	}
	f.undoInShared(undos)
}

// reconcile compares what this replica charged locally with the outcome of the
// same charges in the shared store, and mends the difference.
func (f *Fallback) reconcile(charges []Charge, local, outcome []Result) {
	f.cacheUsage(charges, outcome)
	f.mu.Lock()
	defer f.mu.Unlock()
	var undos []Charge
	for i := range charges {
		c, shared := &charges[i], &outcome[i]
		switch {
		case isKeptCost(c) && local[i].Charged:
			keepLocalEntry(c, &local[i].Quota.Entry, shared)
		case c.Op == Refund && wasNotApplied(shared):
			f.backlog.giveBack(c)
		case c.Op == Undo && wasNotApplied(shared):
			f.addCorrection(c)
		case c.Limit.Algorithm == Once: // spending a mark twice does no harm
		case c.Op == Spend && local[i].Charged && isPlainCost(c):
			f.backlog.settle(c, shared)
		case c.Op == Spend && shared.Charged:
			// This includes a lease that was also taken locally. The caller knows only that one.
			undos = append(undos, c.Undo(*shared))
		}
	}
	f.backlog.learn(charges, outcome, f.now(), f.options.Replicas())
	f.undoInShared(undos)
}

// undoInShared gives back, in the background, what the shared store charged for
// a request that was refused. What that store does not get is sent again later.
// It keeps undos. The caller holds f.mu.
func (f *Fallback) undoInShared(undos []Charge) {
	if len(undos) == 0 {
		return
	}
	for i := range undos {
		if entry := f.backlog.byKey[undos[i].Key]; entry != nil && !model.IsLease(&undos[i]) {
			entry.expectUndo(&undos[i], f.now(), f.options.Replicas())
		}
	}
	f.awaited.Add(1)
	go func() {
		results, err := f.Strict().Spend(context.Background(), undos)
		Outcome(undos, results, err, func(outcome []Result) {
			defer f.awaited.Add(-1)
			f.settleUndos(undos, outcome)
		})
	}()
}

// settleUndos keeps the undos that the shared store did not apply, and tells keepers of theirs.
func (f *Fallback) settleUndos(undos []Charge, outcome []Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range undos {
		switch c := &undos[i]; {
		case isKeptCost(c):
			c.Quota.Keeper.Keep(nil, new(Undone(c.Undoes, &outcome[i])), c.Quota.Terms, Counted)
		case wasNotApplied(&outcome[i]):
			f.addCorrection(c)
		}
	}
}
