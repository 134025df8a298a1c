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
// block. ctx is the request's.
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
	// AllowWithoutStore admits a request that the store fails to decide, rather than refusing it.
	AllowWithoutStore bool
	// Shadow is global shadow mode: usage is counted as usual, but nothing is refused or held.
	Shadow bool

	warnings warningThrottle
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
	*d = Decision{Plan: d.Plan, Summary: Summary{Time: e.timeOfDay(start), Shadow: e.Shadow}}

	e.Rules().Plan(request, e.Live, &d.Plan)
	if d.Reports > 0 {
		e.settleReports(ctx, request, d)
	}
	if d.OnlyReports() {
		return nil
	}
	d.Shadow = d.Shadow && !d.IsView // a view has no backend to go ahead to
	e.giveKeepers(d, d.Matches)
	e.giveKeepers(d, d.Incurred)
	if err := e.spend(ctx, d); err != nil {
		d.Cancelled = true
		e.recordUses(d)
		return err
	}
	d.applyRefusalOfRules()
	d.explainRefusal()
	d.Account, d.KeyID, d.Tier = d.findClient()
	if d.Reason != "" || d.exceedsALimit() {
		d.Client = d.Domain.Client(request)
	}
	d.Took = time.Since(start)

	if delay := d.delay(); delay > 0 {
		e.hold(ctx, d, delay)
		d.Held = time.Since(start) - d.Took
	}

	if d.NeedsReceipt || e.billsInAdvance(d) {
		e.cancelIfLeft(ctx, d)
	}
	if d.NeedsReceipt {
		e.issueReceipt(d)
	}

	e.recordUses(d)
	event := d.Event()
	for _, observe := range e.Observers {
		observe(ctx, event)
	}
	e.warnOfUnmatched(request, d)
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

// spend sends the plan's charges to the store, and puts the outcome in d. It
// fails only if ctx ends.
func (e *Engine) spend(ctx context.Context, d *Decision) error {
	if len(d.Charges) == 0 {
		return nil
	}
	results, err := e.Store.Spend(ctx, d.Charges)
	if err != nil {
		d.Degraded, d.recorded = true, ratelimit.Recorded(err)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !e.AllowWithoutStore && couldRefuse(d.Charges) {
			d.Reason, d.Wait = Unavailable, outageWait
		}
		return nil
	}

	d.Results, d.recorded = results, results
	d.Degraded = results[0].Degraded
	d.Wait = ratelimit.RetryAfter(d.Charges, results)
	if d.Wait > 0 {
		d.Reason = OverLimit
	}
	return nil
}

// couldRefuse reports whether any of the charges could make a store refuse the
// request. Refunds and the charges of shadow rules cannot.
func couldRefuse(charges []ratelimit.Charge) bool {
	for i := range charges {
		if charges[i].Op == ratelimit.Spend && !charges[i].Shadow {
			return true
		}
	}
	return false
}

// hold waits out the delay of an admitted request. If the caller leaves
// meanwhile, the request never reaches the backend, so it is cancelled.
func (e *Engine) hold(ctx context.Context, d *Decision, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		d.Cancelled = true
		e.giveBack(context.WithoutCancel(ctx), d)
	}
}

// cancelIfLeft cancels an admitted request whose caller has left. That caller would
// never get the receipt, so nothing would free the request's leases. And the ledger
// would bill a request that Envoy has given up on.
func (e *Engine) cancelIfLeft(ctx context.Context, d *Decision) {
	hasResults := d.Results != nil || len(d.Charges) == 0
	isAdmitted := d.Reason == "" && !d.Cancelled && hasResults
	if isAdmitted && ctx.Err() != nil {
		d.Cancelled = true
		e.giveBack(context.WithoutCancel(ctx), d)
	}
}

// giveBack undoes a decision's charges, except for costs that were already incurred.
// What the decision has recorded is then each charge together with its undo.
func (e *Engine) giveBack(ctx context.Context, d *Decision) {
	var undos []ratelimit.Charge
	var undone []int
	for i, charge := range d.Charges {
		spent := charge.Op == ratelimit.Spend && d.Results[i].Charged
		incurred := charge.Overdraft == ratelimit.AlwaysOverdraw
		if spent && !incurred {
			undos, undone = append(undos, charge.Undo(d.Results[i])), append(undone, i)
		}
	}
	if len(undos) == 0 {
		return
	}
	// If this fails they stay charged, which can only admit less.
	results := e.record(ctx, undos)
	d.recorded = slices.Clone(d.Results)
	for n, i := range undone {
		spent := &d.recorded[i]
		spent.Charged = false
		if spent.Quota != nil && results != nil {
			*spent = withUndo(spent, &results[n])
		}
	}
}
