package ratelimit

import (
	"context"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is how a [Fallback] makes the shared store agree with what it has decided.

// localCall is a call to the shared store whose charges this replica has decided without waiting for it.
type localCall struct {
	charges []Charge
	// effects has, for each charge, where this replica has counted it.
	effects []effect
}

// effect is where a replica has counted a charge. It is empty if the replica refused it.
type effect struct {
	// cost is unanswered in tally. That is nil if the backlog was full.
	cost  uint64
	tally *tally
	// entry is expected by the charge's keeper.
	entry *Entry
}

// send makes a call for what this replica has done, and reports whether it was answered in time.
func (f *Fallback) send(call localCall) (answered bool) {
	results, err := f.shared.Spend(context.Background(), call.charges)
	f.reconcileLater(call, results, err)
	return err == nil
}

// reconcileLater reconciles a call as soon as its outcome is known, given what the shared store returned.
func (f *Fallback) reconcileLater(call localCall, results []Result, err error) {
	f.awaited.Add(1)
	Outcome(call.charges, results, err, func(outcome []Result) {
		defer f.awaited.Add(-1)
		f.reconcile(call, outcome)
	})
}

// reconcile compares each charge's effect here with its outcome in the shared store, and mends the difference.
func (f *Fallback) reconcile(call localCall, outcome []Result) {
	f.cacheUsage(call.charges, outcome)

	f.mu.Lock()
	defer f.mu.Unlock()
	var undos []Charge
	for i := range call.charges {
		c, local, shared := &call.charges[i], call.effects[i], &outcome[i]
		switch {
		case local.entry != nil:
			keepEntry(c, local.entry, shared)
		case local.cost > 0:
			f.resolve(c, local, shared)
		case c.Op == Spend && shared.Charged:
			undos = append(undos, c.Undo(*shared))
		case c.Op == Undo && isKeptCost(c): // one of those undos
			c.Quota.Keeper.Keep(nil, new(Undone(c.Undoes, shared)), c.Quota.Terms, Counted)
		case c.Op == Refund && fateOf(shared) == Missed:
			// A refund does not say which cost it is for, so it cannot wait for the shared store.
			f.backlog.takeBack(c.Undo(Result{At: f.now()}), wholeCost(c))
		}
	}
	f.backlog.learn(call.charges, outcome, f.now(), f.options.Replicas())
	if len(undos) > 0 {
		f.giveBack(undos)
	}
}

func fateOf(outcome *Result) Fate {
	switch {
	case outcome.Charged:
		return Counted
	case outcome.Unknown:
		return Unknown
	}
	return Missed
}

// keepEntry gives a keeper the entry that this replica made. If the shared store made
// one of its own after all, that is the one that counts.
func keepEntry(c *Charge, local *Entry, shared *Result) {
	entry, fate := local, fateOf(shared)
	if fate == Counted {
		entry = &shared.Quota.Entry
	}
	c.Quota.Keeper.Keep(local, entry, c.Quota.Terms, fate)
}

// resolve takes the outcome of a charge that was unanswered. Only one that the shared store
// has missed stays in the backlog. Any other might be charged twice. The caller holds f.mu.
func (f *Fallback) resolve(c *Charge, local effect, shared *Result) {
	t, fate, now := local.tally, fateOf(shared), f.now()
	var missed uint64
	if fate == Missed {
		missed = local.cost
	}
	if undoesLocal := c.Op == Undo && c.Undoes.Degraded; undoesLocal {
		if c.Limit.IsBucket() {
			missed = min(missed, step.ToCostRoundedUp(&c.Limit, step.LevelLeft(c, now)))
		}
		missed -= f.backlog.takeBack(*c, missed) // the cost may still be here
	}

	if t == nil {
		f.backlog.dropped += min(missed, 1)
		return
	}
	t.unanswered -= min(t.unanswered, local.cost)
	t.keepUnsent(missed, now)
	if fate == Counted && c.Op == Spend {
		t.ofOthers.add(local.cost, now)
	}
}

// giveBack sends, in the background, the undos of what the shared store charged late
// and this replica did not. The caller holds f.mu.
func (f *Fallback) giveBack(undos []Charge) {
	call := localCall{charges: undos, effects: make([]effect, len(undos))}
	for i := range undos {
		if !isKeptCost(&undos[i]) {
			call.effects[i] = f.addToBacklog(&undos[i])
		}
	}
	f.awaited.Add(1)
	go func() {
		defer f.awaited.Add(-1)
		f.send(call)
	}()
}
