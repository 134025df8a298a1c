package ratelimit

import "errors"

// Unanswered is the error of a request that a store did not decide in time. It
// can tell, sooner or later, what became of the charges.
type Unanswered struct {
	Cause error
	// Then calls report once, as soon as the outcome is known, and perhaps before
	// it returns. The outcome has a result for each charge: the store's late
	// answer, one marked Unknown, or a zero one if the charge never got there.
	// Other calls may be waiting while report runs, so it must be quick.
	Then func(report func(outcome []Result))
}

func (u *Unanswered) Error() string { return u.Cause.Error() }
func (u *Unanswered) Unwrap() error { return u.Cause }

// NotSent returns the error of a request that is sure not to have been charged.
func NotSent(cause error, charges []Charge) error {
	return &Unanswered{Cause: cause, Then: func(report func([]Result)) { report(make([]Result, len(charges))) }}
}

// MaybeCharged returns the outcome of a request whose answer was lost.
func MaybeCharged(charges []Charge) []Result {
	outcome := make([]Result, len(charges))
	for i := range outcome {
		outcome[i].Unknown = true
	}
	return outcome
}

// Outcome reports what became of a request, given what [Store.Spend] returned.
// After an error that is not [Unanswered], it may have been charged.
func Outcome(charges []Charge, results []Result, err error, report func(outcome []Result)) {
	unanswered, tells := errors.AsType[*Unanswered](err)
	switch {
	case err == nil:
		report(results)
	case tells:
		unanswered.Then(report)
	default:
		report(MaybeCharged(charges))
	}
}
