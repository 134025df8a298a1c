package ratelimit

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

// Charge is a cost against one limit of one owner. Most charges need only the
// fields Key, Limit and Cost, which limit.Charge(key, cost) sets.
//
// The others choose another [Op] or an [Overdraft], put the limit in a [Group],
// try it out without refusing (Shadow), or make it one of several alternatives (Pool).
type Charge = model.Charge

// MaxCharges is the most charges that one request may have.
const MaxCharges = model.MaxCharges

// Op is what a charge does with its cost.
type Op = model.Op

// The operations. All but Spend always succeed, and are applied whether or not
// the rest of the request is admitted.
const (
	// Spend takes the cost if it fits. A cost of 0 only reads the usage, and is
	// refused when nothing remains.
	Spend = model.Spend
	// Refund gives the cost back. The usage never falls below 0.
	Refund = model.Refund
	// Set replaces the usage with the cost. For a quota it begins an epoch, in which the cost is what was included.
	Set = model.Set
	// Undo takes back an earlier Spend, less what the limit has given back since. If
	// 4 were spent from an unused bucket and 3 have drained, it gives back 1. Once
	// the window has ended, it gives back nothing. charge.Undo(result) makes one.
	// For a concurrent limit, it gives back the leases that the Spend took. For a [Quota], see there.
	Undo = model.Undo
	// AddLeases adds leases that were taken without this store, as of the result in
	// Undoes. A [Fallback] uses it after an outage.
	AddLeases = model.AddLeases
)

// Overdraft says whether a cost is recorded although its request is refused.
// It is for costs that were already incurred, which would otherwise be free.
type Overdraft = model.Overdraft

// The kinds of overdraft.
const (
	// NoOverdraft records the cost only if the request is admitted.
	NoOverdraft = model.NoOverdraft
	// AlwaysOverdraw records the cost in full.
	AlwaysOverdraw = model.AlwaysOverdraw
	// OverdrawUnlessBlocked records it unless the request found a limit already
	// empty. So the retries of a client that is blocked add nothing.
	OverdrawUnlessBlocked = model.OverdrawUnlessBlocked
)

// Group is the limits whose charges share one key: either buckets, or windows of
// one algorithm and length. Its buckets keep their usage when the list is renamed,
// reordered or added to. Fill it with its AddBucket method before its first use.
type Group = model.Group

// BucketShape is the identity, size and rate of one bucket of a [Group].
type BucketShape = model.BucketShape

// Rate is how fast the bucket of some [BucketShape] drains.
type Rate = model.Rate

// FormerGroup rebuilds a group from what its Buckets method returned, perhaps in another process,
// in order to correct an earlier cost. The buckets may have got other sizes and rates since,
// so its charges leave those of a stored usage as they are.
func FormerGroup(buckets []BucketShape) *Group { return model.FormerGroup(buckets) }

// Amount is the unit of a [Result]'s Level.
type Amount = model.Amount

// MaxGroupSize is the most limits to put in a [Group].
const MaxGroupSize = 64

// Result is what became of one charge: whether it Fits and was Charged, what is
// Used and Remaining, and the waits RetryAfter, ResetAfter and Delay.
type Result = model.Result

// Never is the wait of a request that waiting cannot help, such as one whose cost exceeds the size.
const Never = model.Never
