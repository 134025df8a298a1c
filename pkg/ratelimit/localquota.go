package ratelimit

import (
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is what a [Fallback] does for quotas.

// isKeptCost reports whether a charge may change counts that have a keeper.
func isKeptCost(c *Charge) bool { return model.KeeperOf(c) != nil && !c.Reserve }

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
		for end, amount := range f.corrections.leaseChanges(&charges[i], replicas) {
			if end > now {
				floor.Held = min(max(floor.Held+int64(amount), -MaxCount), MaxCount)
			}
		}
	}
	return floors
}

// keepLocalEntry gives a keeper an entry that this replica made, once the shared store's outcome is known.
// If that store made one of its own after all, that is the one that counts.
func keepLocalEntry(c *Charge, local *Entry, shared *Result) {
	keeper, terms := c.Quota.Keeper, c.Quota.Terms
	switch {
	case shared.Charged:
		keeper.Keep(local, &shared.Quota.Entry, terms, Counted)
	case shared.Unknown:
		keeper.Keep(local, local, terms, Unknown)
	default:
		keeper.Keep(local, local, terms, Missed)
	}
}

// withholdEntry takes the entry from a result whose charge is being undone. Its keeper gets it together with the undo.
func withholdEntry(result *Result) {
	if result.Quota != nil {
		result.Quota = new(*result.Quota)
		result.Quota.Added = Parts{}
	}
}
