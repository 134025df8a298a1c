package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine/receipt"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// outageWait is how long clients are told to wait when a request cannot be checked.
const outageWait = time.Second

// Observer is told of each decision before it is answered, so it must not
// block. It must not keep the event's lists. ctx is the request's.
type Observer func(ctx context.Context, event Event)

// Engine decides requests. Set its fields before its first use. It is then safe
// for concurrent use.
type Engine struct {
	// Rules returns the rules in force.
	Rules func() *descriptors.Rules
	// Live has the accounts, keys, overrides and ranges that apply on top of the rules. It may be nil.
	Live  descriptors.Live
	Store ratelimit.Store
	// Ledger is told what accounts use. It may be nil.
	Ledger Ledger
	// Clock dates the events. Nil is the machine's.
	Clock clock.Clock
	Log   *slog.Logger
	// Observers are told of every decision, in order.
	Observers []Observer
	// ReportObservers are told of every report, in order. A report is no decision.
	ReportObservers []ReportObserver
	// Shadow is global shadow mode: usage is counted as usual, but nothing is refused or held.
	Shadow bool
	// MaxUsers is how many end users of one account have a usage of their own. 0 is [DefaultMaxUsers].
	MaxUsers int

	warnings warningThrottle
	enrolled enrolledUsers
	receipts receipt.Issuer
}

// Decide settles the reports of a call, decides the request that its other descriptors
// make, and returns when the answer may be sent. It overwrites d,
// and reuses the memory of the decision that d held before.
//
// It fails only if ctx ends. Any other trouble becomes a decision, because
// Envoy lets a request through when a call fails.
func (e *Engine) Decide(ctx context.Context, request *descriptors.Request, d *Decision) error {
	start := time.Now()
	*d = Decision{Plan: d.Plan, Summary: Summary{Time: e.timeOfDay(start), Shadow: e.Shadow}, buffers: d.buffers}

	e.Rules().Plan(request, e.Live, &d.Plan)
	if d.Reports > 0 {
		e.settleReports(ctx, request, d)
	}
	if d.OnlyReports() {
		return nil
	}
	d.Shadow = d.Shadow && !d.IsView // a view has no backend to go ahead to
	e.spend(ctx, d)
	if leftUndecided := d.Degraded && !d.IsChecked && ctx.Err() != nil; leftUndecided {
		e.cancel(ctx, d)
		e.recordUses(d)
		return ctx.Err()
	}
	d.applyRefusalOfRules()
	d.explainRefusal()
	d.Account, d.KeyID, d.Tier = d.findClient()
	if d.Reason != "" || d.exceedsALimit() {
		d.Client = d.Domain.Client(request)
	}
	d.Took = time.Since(start)

	if delay := d.delay(); delay > 0 {
		e.waitOut(ctx, d, delay)
		d.Held = time.Since(start) - d.Took
	}

	// A caller that has left would never get its receipt, so nothing would free
	// its leases. And the ledger would bill a request that Envoy has given up on.
	isAdmitted := d.Reason == "" && !d.Cancelled
	needsCaller := d.NeedsReceipt || e.billsInAdvance(d)
	if isAdmitted && needsCaller && ctx.Err() != nil {
		e.cancel(ctx, d)
	}
	if d.NeedsReceipt {
		e.issueReceipt(d)
	}

	e.recordUses(d)
	event := d.Event()
	for _, observe := range e.Observers {
		observe(ctx, event)
	}
	e.warnOfUnmatched(d)
	e.logFault(d)
	e.logDecision(ctx, request.Domain, &event)

	if d.Cancelled {
		return ctx.Err()
	}
	return nil
}

// timeOfDay returns the time by the engine's clock, given the machine's. Without
// a clock the two are the same, which saves each request a second reading.
func (e *Engine) timeOfDay(machineTime time.Time) time.Time {
	if e.Clock == nil {
		return machineTime
	}
	return e.Clock.Now()
}

// spend sends the plan's charges to the store, and puts its answer in d.
func (e *Engine) spend(ctx context.Context, d *Decision) {
	if len(d.Charges) == 0 {
		return
	}
	e.enrolUsers(ctx, d)
	e.giveKeepers(d)
	results := e.askStore(ctx, d.Charges)
	d.SetResults(results)
	d.Degraded, d.IsChecked = results[0].Degraded, !results[0].Unchecked

	d.Wait = ratelimit.RetryAfter(d.Charges, results)
	switch {
	case d.Wait == 0:
	case d.IsChecked:
		d.Reason = OverLimit
	default:
		d.Reason = Unavailable
	}
}

// askStore returns a result for each charge. If the store fails, which one with
// a fallback does not, nothing is charged and the results refuse the request.
func (e *Engine) askStore(ctx context.Context, charges []ratelimit.Charge) []ratelimit.Result {
	results, err := e.Store.Spend(ctx, charges)
	if err != nil {
		return slices.Repeat([]ratelimit.Result{{Degraded: true, Unchecked: true, RetryAfter: outageWait}}, len(charges))
	}
	return results
}

// waitOut waits out the delay of an admitted request. If the caller leaves
// meanwhile, the request never reaches the backend, so it is cancelled.
func (e *Engine) waitOut(ctx context.Context, d *Decision, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		e.cancel(ctx, d)
	}
}

// cancel gives back the charges of a request whose caller has left, except for costs that were already incurred.
func (e *Engine) cancel(ctx context.Context, d *Decision) {
	d.Cancelled = true
	var undone []*descriptors.Check
	var undos []ratelimit.Charge
	for i := range d.Checks {
		check := &d.Checks[i]
		isSpent := check.Charge.Op == ratelimit.Spend && check.Result.Charged
		isIncurred := check.Charge.Overdraft == ratelimit.AlwaysOverdraw
		if isSpent && !isIncurred {
			undone, undos = append(undone, check), append(undos, check.Charge.Undo(*check.Result))
		}
	}
	if len(undos) == 0 {
		return
	}
	// If this fails they stay charged, which can only admit less.
	results := e.askStore(context.WithoutCancel(ctx), undos)
	for i, check := range undone {
		check.Undo = &results[i]
	}
}
