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
	// After an error the request may have been charged, but not twice; [Outcome] tells.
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
	// Undo takes back an earlier Spend, less what has been given back since. If
	// 4 were spent from an unused bucket and 3 have drained, it gives back 1.
	// Once the window has turned, it gives back nothing.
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
	// Key names the usage. Limits that share a key must be buckets, or windows
	// of one algorithm and length.
	Key   string
	Limit Limit
	// Group is all limits that share the key, and Place is which of its buckets
	// this one is. A limit that has its key to itself needs neither.
	Group *Group
	Place uint8

	Cost      uint64
	Op        Op
	Overdraft Overdraft
	// AlreadyCounted says that an earlier charge of the request puts this very
	// cost in the same window's count. This one only holds it to another size.
	AlreadyCounted bool
	// Protected marks the usage of a known client, which a full store in memory
	// never drops to make room for an unknown one.
	Protected bool
	// Shadow counts the charge as usual but gives it no say in the verdict.
	Shadow bool
	// Pool, if not 0, joins adjacent charges into one of several alternatives.
	// The request needs only one pool to have room, and spends from all that do.
	// Only a Spend that is no shadow may be in a pool.
	Pool uint16
	// Undoes is, for Undo, the result of the Spend to take back.
	Undoes *Result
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
	Remaining uint64
	// Charged reports whether the charge's cost was applied.
	Charged bool
	// Changed reports whether the request changed what is stored under the key.
	// A refused one does if it brings a bucket new terms.
	Changed bool
	// WasEmpty reports whether nothing remained before the request.
	WasEmpty bool
	// Degraded marks a result reached without the shared store.
	Degraded bool
	// Remembered marks a refusal worked out from an earlier one, by [Refusals].
	Remembered bool
	// Unknown marks, in the outcome of an [Unanswered] request, a charge that may have been applied.
	Unknown bool
	// Usage is what is stored at the store's time At: after this request, and any that were decided with it.
	Usage Usage
	At    Time
	// Level is Used before rounding.
	Level Amount
	// Expiry is when Usage equals a fresh one.
	Expiry Time
}

// Fits reports whether the limit had room for the charge.
func (r *Result) Fits() bool { return r.RetryAfter == 0 }

// fromStore reports whether a shared store has just shown the result's usage.
func (r *Result) fromStore() bool { return r.At != 0 && !r.Remembered }

// appliesIfRefused reports whether a charge may change its usage whatever the request's verdict.
func appliesIfRefused(c Charge) bool {
	return c.Op != Spend || c.Overdraft != NoOverdraft && c.Cost > 0
}

// Undo returns the charge that takes c back, given the result of spending it.
func (c Charge) Undo(spent Result) Charge {
	c.Op, c.Undoes = Undo, &spent
	return c
}

// Amount is what the charge adds to its usage.
func (c *Charge) Amount() Amount {
	if c.AlreadyCounted {
		return 0
	}
	return c.Limit.amountOf(c.Cost)
}

// Ceiling is the highest level at which the charge fits, for a caller that can
// be held for patience. The level includes what the request's earlier charges
// ask of the same usage. The ceiling is negative if the charge never fits.
func (c *Charge) Ceiling(patience time.Duration) Amount {
	if c.Cost == 0 {
		return c.Limit.Capacity() - c.Limit.one()
	}
	return c.Limit.ceiling(c.Amount(), patience)
}

func (l *Limit) ceiling(amount Amount, patience time.Duration) Amount {
	room := l.Capacity() - amount
	if room < 0 || l.MaxDelay == 0 {
		return room
	}
	queue := l.rate().drained(micros(min(l.MaxDelay, patience)))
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
