package ratelimit

import (
	"context"
	"slices"
	"time"
)

// This file is how a [Fallback] decides by itself.

// tryAlone runs a request on this replica's view of its usage, and stores nothing.
func (f *Fallback) tryAlone(ctx context.Context, charges []Charge) []Result {
	step := Step{Now: f.now(), Patience: Patience(ctx), Weight: f.options.Replicas()}
	cells := cellsFor(charges, func(i int) Usage {
		if pending := f.backlog.byKey[charges[i].Key]; pending != nil {
			return pending.view
		}
		return f.seen.get(&charges[i], step.Now).usage
	})
	results := make([]Result, len(charges))
	step.Apply(charges, cells, results)
	for i := range results {
		result := &results[i]
		result.Degraded = true
		if step.Weight > 1 && result.RetryAfter != Never {
			result.RetryAfter = min(result.RetryAfter, outageWait)
		}
	}
	return results
}

// decideAlone decides a request, and puts what it spends in the backlog.
func (f *Fallback) decideAlone(ctx context.Context, charges []Charge, mode Mode) []Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	results := f.tryAlone(ctx, asDecidedIn(mode, charges))
	for i := range charges {
		if c := &charges[i]; c.Op == Spend && results[i].Charged {
			f.backlog.admit(c, f.seen.get(c, results[i].At), results[i].At, f.options.Replicas())
		}
	}
	f.keep(charges, results)
	return results
}

// keep stores the usage that a request decided alone has left.
func (f *Fallback) keep(charges []Charge, results []Result) {
	for i := range charges {
		pending := f.backlog.byKey[charges[i].Key]
		switch {
		case !results[i].Changed:
		case pending != nil:
			pending.view = results[i].Usage
		default:
			f.seen.put(&charges[i], &results[i])
		}
	}
}

// undoAlone takes back costs that were admitted alone: off the backlog, or from
// the shared store if they have gone there since.
func (f *Fallback) undoAlone(undos []Charge) []Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	results := f.tryAlone(context.Background(), undos)
	f.keep(undos, results)
	var sent []Charge
	for _, undo := range undos {
		undo.Cost -= f.backlog.giveBack(&undo)
		if undo.Cost > 0 {
			sent = append(sent, undo)
		}
	}
	f.undoInShared(sent)
	return results
}

// The shared store does not know of the backlog yet, neither this replica's nor
// the others'. So while a key has one, its requests must also fit this
// replica's view: refuseSpentShare looks before the call, and holdToShare after.

// refuseSpentShare returns a request's results if a key with a backlog refuses it.
func (f *Fallback) refuseSpentShare(ctx context.Context, charges []Charge) []Result {
	if f.backlog.keys.Load() == 0 || f.options.Mode != Share || slices.ContainsFunc(charges, appliesIfRefused) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	hasBacklog := func(c Charge) bool { return f.backlog.byKey[c.Key] != nil }
	if !slices.ContainsFunc(charges, hasBacklog) {
		return nil
	}
	results := f.tryAlone(ctx, charges)
	wait := longest(charges, func(i int) time.Duration {
		if hasBacklog(charges[i]) {
			return results[i].RetryAfter
		}
		return 0
	})
	if wait == 0 {
		return nil
	}
	f.keep(charges, results)
	return results
}

// holdToShare refuses a request that the shared store has admitted, if the
// backlog leaves no room for it. It changes results, and gives the costs back.
func (f *Fallback) holdToShare(ctx context.Context, charges []Charge, results []Result) {
	if f.backlog.keys.Load() == 0 || f.options.Mode != Share || Wait(charges, results) > 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	overruled := false
	for i := range charges {
		c, result := &charges[i], &results[i]
		pending := f.backlog.byKey[c.Key]
		if pending == nil || c.Op != Spend || c.Cost == 0 || c.Shadow || !result.Fits() {
			continue
		}
		// The view has this request's cost in it already.
		if pending.level(c, max(result.At, pending.shownAt))-c.Amount() > c.Ceiling(Patience(ctx)) {
			result.RetryAfter, result.Remaining, overruled = time.Second, 0, true
		}
	}
	if !overruled {
		return
	}

	wasCharged := chargedIn(results)
	Decide(charges, results)
	var undos []Charge
	for i := range charges {
		if wasCharged[i] && !results[i].Charged {
			undos = append(undos, charges[i].Undo(results[i]))
		}
	}
	f.undoInShared(undos)
}

// reconcile acts on what became of a request that was decided alone, of whose
// charges this replica took some as admitted.
func (f *Fallback) reconcile(charges []Charge, admitted []bool, outcome []Result) {
	f.remember(charges, outcome)
	f.mu.Lock()
	defer f.mu.Unlock()
	var undos []Charge
	for i := range charges {
		c, late := &charges[i], &outcome[i]
		switch {
		case c.Op == Refund && !late.Charged && !late.Unknown:
			f.backlog.giveBack(c)
		case c.Op != Spend:
		case admitted[i]:
			f.backlog.settle(c, late)
		case late.Charged:
			undos = append(undos, c.Undo(*late))
		}
	}
	f.backlog.learn(charges, outcome, f.now(), f.options.Replicas())
	f.undoInShared(undos)
}

// undoInShared gives back, in the background, what the shared store charged for
// a request that was refused. If that fails it stays charged, which can only admit less.
func (f *Fallback) undoInShared(undos []Charge) {
	if len(undos) == 0 {
		return
	}
	for i := range undos {
		if pending := f.backlog.byKey[undos[i].Key]; pending != nil {
			pending.expectUndo(&undos[i], f.now(), f.options.Replicas())
		}
	}
	go func() { _, _ = f.Strict().Spend(context.Background(), undos) }()
}
