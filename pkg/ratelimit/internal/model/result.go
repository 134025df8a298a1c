package model

import (
	"math"
	"time"
)

// Never is the wait of a request that waiting cannot help.
const Never = time.Duration(math.MaxInt64)

// Result is what became of one charge.
type Result struct {
	// RetryAfter is 0 if the charge fits. Otherwise it is how long until it
	// would, or [Never].
	RetryAfter time.Duration
	// ResetAfter is how long until the whole limit is available again.
	ResetAfter time.Duration
	// Delay is how long the caller must hold the request before it goes ahead.
	// It is 0 unless the limit has a MaxDelay.
	Delay time.Duration
	// Used is the cost that counts against the limit now, rounded up. An
	// overdraft can take it above the size.
	Used uint64
	// Remaining is how many requests of cost 1 would fit now.
	Remaining uint64
	// At is the time of the result, on the store's clock.
	At Time
	// Quota is set for the charge of a quota.
	Quota *QuotaResult
	// Expired is how many leases the charge removed because their time was up. Each
	// is counted in one result only.
	Expired uint32
	// Charged reports whether the charge's cost was applied.
	Charged bool
	// Degraded reports that a fallback decided without the shared store.
	Degraded bool
	// Unchecked reports that it admitted or refused by its mode, and not by the limit.
	// The usage in the result then says nothing of the client's.
	Unchecked bool
	// Remembered reports that the refusal cache answered, and the shared store was not asked.
	Remembered bool
	// Unknown reports that the store's answer was lost, so the cost may or may not
	// have been applied. Only the outcome of a failed call has it set.
	Unknown bool

	// The other fields are for stores that wrap another, and for undoing the charge.

	// Changed reports whether the request changed what is stored under the key.
	// A refused request does if it gives a bucket a new size or rate.
	Changed bool
	// WasEmpty reports whether nothing remained before the request.
	WasEmpty bool
	// Usage is what is stored under the key at the time At. It includes this
	// request, and any others of the same batch.
	Usage Usage
	// Level is Used before rounding.
	Level Amount
	// Expiry is when Usage will equal an unused limit, and can be dropped.
	Expiry Time
}

// Fits reports whether the limit had room for the charge.
func (r *Result) Fits() bool { return r.RetryAfter == 0 }

// UnknownResults returns the outcome of a call of n charges whose answer was lost.
func UnknownResults(n int) []Result {
	outcome := make([]Result, n)
	for i := range outcome {
		outcome[i].Unknown = true
	}
	return outcome
}
