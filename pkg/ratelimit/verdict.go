package ratelimit

import "time"

// Wait returns a request's verdict: 0 if it was admitted, otherwise how long
// until it would be, or [Never].
func Wait(charges []Charge, results []Result) time.Duration {
	return longest(charges, func(i int) time.Duration { return results[i].RetryAfter })
}

// longest combines the waits of a request's charges: it must wait for all
// that are required, and for the quickest pool.
func longest(charges []Charge, wait func(int) time.Duration) time.Duration {
	var required time.Duration
	quickest, pooled := Never, false
	for from := 0; from < len(charges); {
		slowest, to := poolWait(charges, from, wait)
		switch c := &charges[from]; {
		case c.Shadow || c.Op != Spend:
		case c.Pool == 0:
			required = max(required, slowest)
		default:
			quickest, pooled = min(quickest, slowest), true
		}
		from = to
	}
	if pooled {
		return max(required, quickest)
	}
	return required
}

// poolWait returns the longest wait in the pool that begins at from, and where
// that pool ends. A charge that is in no pool stands alone.
func poolWait(charges []Charge, from int, wait func(int) time.Duration) (slowest time.Duration, to int) {
	slowest, pool := wait(from), charges[from].Pool
	for to = from + 1; pool != 0 && to < len(charges) && charges[to].Pool == pool; to++ {
		slowest = max(slowest, wait(to))
	}
	return slowest, to
}

// Decide sets Charged on the result of each Spend, from which of the request's
// charges fit and which found their limit empty.
func Decide(charges []Charge, results []Result) {
	wait := func(i int) time.Duration { return results[i].RetryAfter }
	admitted := longest(charges, wait) == 0
	blocked := 0 < longest(charges, func(i int) time.Duration {
		if results[i].WasEmpty {
			return Never
		}
		return 0
	})
	for from := 0; from < len(charges); {
		slowest, to := poolWait(charges, from, wait)
		for i := from; i < to; i++ {
			if c := &charges[i]; c.Op == Spend {
				overdraws := c.Overdraft == AlwaysOverdraw || c.Overdraft == OverdrawUnlessBlocked && !blocked
				results[i].Charged = c.Amount() > 0 && (overdraws || admitted && slowest == 0)
			}
		}
		from = to
	}
}
