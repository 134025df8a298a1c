package step

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// This file combines the results of single charges into the answer to their request.

// RetryAfter returns 0 if a request was admitted, and otherwise how long until it would be.
func RetryAfter(charges []model.Charge, results []model.Result) time.Duration {
	return CombineWaits(charges, func(i int) time.Duration { return results[i].RetryAfter })
}

// CombineWaits returns a request's wait, given the wait of the charge at each index.
// It must wait for every Spend that is in no pool, and for the quickest pool.
// Shadow charges do not count.
func CombineWaits(charges []model.Charge, waitOf func(i int) time.Duration) time.Duration {
	var required time.Duration
	quickestPool, hasPools := model.Never, false
	for from := 0; from < len(charges); {
		wait, to := poolWait(charges, from, waitOf)
		c := &charges[from]
		canRefuse := c.Op == model.Spend && !c.Shadow
		if canRefuse && c.Pool == 0 {
			required = max(required, wait)
		} else if canRefuse {
			quickestPool, hasPools = min(quickestPool, wait), true
		}
		from = to
	}
	if hasPools {
		return max(required, quickestPool)
	}
	return required
}

// poolWait returns the longest wait in the pool that begins at from, and the index
// after that pool. A charge that is in no pool is taken as a pool of one.
func poolWait(charges []model.Charge, from int, waitOf func(i int) time.Duration) (longest time.Duration, to int) {
	longest = waitOf(from)
	pool := charges[from].Pool
	for to = from + 1; pool != 0 && to < len(charges) && charges[to].Pool == pool; to++ {
		longest = max(longest, waitOf(to))
	}
	return longest, to
}

// MarkCharged sets Charged on the result of each Spend, from the RetryAfter and
// WasEmpty of all results. A cost is charged if its request is admitted and its
// own pool has room, or if it overdraws.
func MarkCharged(charges []model.Charge, results []model.Result) {
	waitOf := func(i int) time.Duration { return results[i].RetryAfter }
	admitted := CombineWaits(charges, waitOf) == 0
	blocked := isBlocked(charges, results)
	for from := 0; from < len(charges); {
		wait, to := poolWait(charges, from, waitOf)
		hasRoom := admitted && wait == 0
		for i := from; i < to; i++ {
			c := &charges[i]
			if c.Op == model.Spend {
				results[i].Charged = c.HasCost() && (hasRoom || overdraws(c, blocked))
			}
		}
		from = to
	}
}

// isBlocked reports whether the limits that were already empty are enough to refuse the request.
func isBlocked(charges []model.Charge, results []model.Result) bool {
	waitIfEmpty := func(i int) time.Duration {
		if results[i].WasEmpty {
			return model.Never
		}
		return 0
	}
	return CombineWaits(charges, waitIfEmpty) > 0
}

func overdraws(c *model.Charge, blocked bool) bool {
	if c.Overdraft == model.OverdrawUnlessBlocked {
		return !blocked
	}
	return c.Overdraft == model.AlwaysOverdraw
}
