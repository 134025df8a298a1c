package ratelimit

import (
	"errors"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// Unanswered is the error of a call that a store did not decide, or not in time.
// It can tell, sooner or later, what became of the charges.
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

// NotSent returns the error with which a store says that it has certainly not applied the charges.
func NotSent(cause error, charges []Charge) error {
	n := len(charges)
	return &Unanswered{Cause: cause, Then: func(report func([]Result)) { report(make([]Result, n)) }}
}

// Outcome calls report with what became of a call, given what [Store.Spend]
// returned. After an [Unanswered] error that may be later, on another goroutine.
// After any other error, each result is marked Unknown.
func Outcome(charges []Charge, results []Result, err error, report func(outcome []Result)) {
	if err == nil {
		report(results)
		return
	}
	if unanswered, ok := errors.AsType[*Unanswered](err); ok {
		unanswered.Then(report)
		return
	}
	report(model.UnknownResults(len(charges)))
}

// afterFailure is [Outcome] for a call that failed. It gives report a copy of the
// charges, because report may run when their owner has reused them.
func afterFailure(charges []Charge, err error, report func(charges []Charge, outcome []Result)) {
	copies := model.AppendCopies(nil, charges)
	Outcome(copies, nil, err, func(outcome []Result) { report(copies, outcome) })
}

// validate returns the error with which a store turns invalid charges away, or nil.
func validate(charges []Charge) error {
	if err := model.ValidateCharges(charges); err != nil {
		return NotSent(err, charges)
	}
	return nil
}
