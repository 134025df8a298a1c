package ratelimit

import (
	"context"
	"math"
	"time"
)

// Store keeps usage and spends against it.
type Store interface {
	// Spend decides one request. It returns a result for each charge, in order,
	// and spends all of them or none; [Wait] says which. It never waits out a
	// [Result.Delay], and refuses what would be held past ctx's deadline.
	// After an error the request may have been charged, but not twice.
	// After an error or a [Result.Degraded], the store may still be reading charges.
	Spend(ctx context.Context, charges []Charge) ([]Result, error)
}

// MaxCharges is the most charges that one request may have.
const MaxCharges = 4096

// Op is what a charge does with its cost.
type Op uint8

// The operations. Their numbers are shared with the Redis script. All but
// Spend always succeed, and apply whatever becomes of the rest of the request.
const (
	// Spend takes the cost if it fits. A cost of 0 only looks, and is refused
	// when nothing remains.
	Spend Op = iota
	// Refund gives the cost back, never beyond a fresh limit.
	Refund
	// Set replaces the usage with the cost.
	Set
	// Undo takes back as much of an earlier Spend as still counts.
	Undo
)

// Overdraft says whether a cost is recorded although its request is refused.
// It is for costs already incurred, which would otherwise be free.
type Overdraft uint8

// The kinds of overdraft. Their numbers are shared with the Redis script.
const (
	NoOverdraft Overdraft = iota
	// AlwaysOverdraw records the cost in full.
	AlwaysOverdraw
	// OverdrawUnlessBlocked records it unless the request found a limit already
	// empty, so that a blocked client's retries drain nothing.
	OverdrawUnlessBlocked
)

// Charge asks one limit of one client for a cost.
type Charge struct {
	// Key names the usage. Limits that share a key must agree in algorithm and
	// window length.
	Key       string
	Limit     Limit
	Cost      uint64
	Op        Op
	Overdraft Overdraft
	// Shadow counts the charge as usual but gives it no say in the verdict.
	Shadow bool
	// Pool, if not 0, joins adjacent charges into one of several alternatives.
	// The request needs only one pool to have room, and spends from all that do.
	// Only a Spend that is no shadow may be in a pool.
	Pool uint16
	// Receipt is, for Undo, the [Result.Usage] of the charge to take back.
	Receipt *Usage
}

// Never is the wait of a request that waiting cannot help.
const Never = time.Duration(math.MaxInt64)

// Result is the outcome of one charge.
type Result struct {
	// RetryAfter is 0 if the charge fits. Otherwise it is how long until it
	// would, or [Never].
	RetryAfter time.Duration
	// ResetAfter is how long until the whole limit is available again.
	ResetAfter time.Duration
	// Delay is how long the answer must be held for this charge's turn.
	Delay time.Duration
	// Used is the cost that counts against the limit now, rounded up. An
	// overdraft can take it above the size.
	Used uint64
	// Remaining is how many requests of cost 1 would fit now.
	Remaining uint32
	// Charged reports whether the charge changed the usage.
	Charged bool
	// WasEmpty reports whether nothing remained before the request.
	WasEmpty bool
	// Degraded marks a result reached without the shared store.
	Degraded bool
	// Remembered marks a refusal worked out from an earlier one, by [Refusals].
	Remembered bool
	// Usage is the stored usage after the request, and At the store's time.
	Usage Usage
	At    Time
}

// Fits reports whether the limit had room for the charge.
func (r *Result) Fits() bool { return r.RetryAfter == 0 }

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
	for i := range charges {
		switch c := &charges[i]; {
		case c.Shadow || c.Op != Spend:
		case c.Pool == 0:
			required = max(required, wait(i))
		default:
			quickest, pooled = min(quickest, poolWait(charges, i, wait)), true
		}
	}
	if pooled {
		return max(required, quickest)
	}
	return required
}

// poolWait returns the longest wait in the pool of charge i, or that charge's
// own if it is in none.
func poolWait(charges []Charge, i int, wait func(int) time.Duration) time.Duration {
	slowest, pool := wait(i), charges[i].Pool
	for j := i - 1; pool != 0 && j >= 0 && charges[j].Pool == pool; j-- {
		slowest = max(slowest, wait(j))
	}
	for j := i + 1; pool != 0 && j < len(charges) && charges[j].Pool == pool; j++ {
		slowest = max(slowest, wait(j))
	}
	return slowest
}

// Amount is the charge's cost as an amount.
func (c *Charge) Amount() Amount { return amountOf(c.Cost) }

// Ceiling is the highest level at which the charge fits, for a caller that can
// be held for patience. It is negative if the charge never fits.
func (c *Charge) Ceiling(patience time.Duration) Amount {
	if c.Cost == 0 {
		return c.Limit.Capacity() - One
	}
	return c.Limit.ceiling(c.Amount(), patience)
}

func (l *Limit) ceiling(amount Amount, patience time.Duration) Amount {
	room := l.Capacity() - amount
	if room < 0 || l.MaxDelay == 0 {
		return room
	}
	queue := l.drained(micros(min(l.MaxDelay, patience)))
	if l.Algorithm == LeakyBucket {
		return min(room, queue)
	}
	return min(room+queue, maxAmount-amount)
}

// replyMargin is left of a deadline for a held answer to travel back.
const replyMargin = 10 * time.Millisecond

// Patience returns how long an answer to ctx can be held and still be in time.
func Patience(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Never
	}
	left := time.Until(deadline)
	return max(0, left-left/20-replyMargin)
}
