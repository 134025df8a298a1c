package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/engine/receipt"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const receiptRules = `
domain: api
scopes:
  default: {refund_on: [5xx]}
  tokens: {cost: reported, reserve: 300}
tiers:
  team:
    - {name: rate, capacity: 100, refill_rate: 1/day}
    - {name: streams, concurrent: 2, lease: 10m}
    - {name: calls, requests_per_unit: 100, unit: month}
    - {name: monthly, scope: tokens, amount: 1000, unit: month}
  metered: [{unlimited: true}, {scope: tokens, unlimited: true}]
api_keys: [{key: sk_secret, account: acme, tier: team}, {key: sk_metered, account: globex, tier: metered}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: tokens, tier_from: api_keys, scope: tokens}
  - {key: user, rate_limit: {requests_per_unit: 1, unit: day}}
  - {key: trial, shadow_mode: true, rate_limit: {concurrent: 1}}
  - {key: paced, rate_limit: [{concurrent: 2}, {capacity: 5, leak_rate: 1/minute, max_delay: 2m}]}
`

const bothScopes = "api api_key=sk_secret tokens=sk_secret"

// switchable is a shared store that can be down.
type switchable struct {
	ratelimit.Store
	down bool
}

func (s *switchable) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	if s.down {
		return nil, ratelimit.NotSent(errors.New("down"), charges)
	}
	return s.Store.Spend(ctx, charges)
}

func (s *switchable) Mark(ctx context.Context, key string, numbers []uint16, note ratelimit.Note) (ratelimit.Marked, error) {
	if s.down {
		return ratelimit.Marked{}, errors.New("down")
	}
	return s.Store.Mark(ctx, key, numbers, note)
}

// fleet is two replicas that share a store. One admits the requests, and the other gets their reports.
type fleet struct {
	t                  *testing.T
	clock              *clock.Manual
	rules              *descriptors.Rules
	shared             *switchable
	admitter, reporter *engine.Engine
	events             []engine.Event
	reports            []engine.ReportEvent
}

func loadRules(t *testing.T, text string) *descriptors.Rules {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	return rules
}

func newFleet(t *testing.T, mode ratelimit.Mode) *fleet {
	return newFleetWith(t, mode, loadRules(t, receiptRules))
}

func newFleetWith(t *testing.T, mode ratelimit.Mode, rules *descriptors.Rules) *fleet {
	f := &fleet{t: t, clock: clock.NewManual(anHourToMidnight), rules: rules}
	f.shared = &switchable{Store: ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: f.clock.Now})}
	newReplica := func() *engine.Engine {
		return &engine.Engine{
			Rules:           func() *descriptors.Rules { return rules },
			Store:           ratelimit.NewFallback(f.shared, ratelimit.FallbackOptions{Mode: mode, Clock: f.clock.Now}),
			Clock:           f.clock.Now,
			Log:             slog.New(slog.DiscardHandler),
			Observers:       []engine.Observer{func(_ context.Context, e engine.Event) { f.events = append(f.events, e) }},
			ReportObservers: []engine.ReportObserver{func(_ context.Context, e engine.ReportEvent) { f.reports = append(f.reports, e) }},
		}
	}
	f.admitter, f.reporter = newReplica(), newReplica()
	return f
}

// admit returns the receipt of a request, or "".
func (f *fleet) admit(text string) string {
	var d engine.Decision
	rig.Must(f.t, f.admitter.Decide(f.t.Context(), request(text), &d))
	return d.Receipt
}

// reportOf makes Envoy's second call. It leaves out an empty status.
func reportOf(text, status string, tokens ...uint64) *descriptors.Request {
	r := &descriptors.Request{Domain: "api"}
	withReceipt := func(key, value string) []descriptors.Entry {
		return []descriptors.Entry{{Key: descriptors.ReceiptKey, Value: text}, {Key: key, Value: value}}
	}
	if status != "" {
		r.Descriptors = append(r.Descriptors, descriptors.Descriptor{Entries: withReceipt("status", status)})
	}
	for _, cost := range tokens {
		r.Descriptors = append(r.Descriptors, descriptors.Descriptor{Entries: withReceipt("scope", "Tokens"), Cost: cost, HasCost: true})
	}
	return r
}

func (f *fleet) report(to *engine.Engine, call *descriptors.Request, want engine.ReportResult) {
	f.t.Helper()
	var d engine.Decision
	rig.Must(f.t, to.Decide(f.t.Context(), call, &d))
	if got := f.reports[len(f.reports)-1].Result; got != want || d.Reason != "" || d.Receipt != "" {
		f.t.Fatalf("the report is %s, want %s; its call got %+v", got, want, d.Summary)
	}
}

// expectUsed compares what the shared store has used or holds of each limit that a request reaches.
func (f *fleet) expectUsed(text string, want ...uint64) {
	f.t.Helper()
	charges := f.rules.Plan(request(text), nil, nil).Charges
	for i := range charges {
		charges[i].Cost = 0
	}
	results, err := f.shared.Spend(f.t.Context(), charges)
	rig.Must(f.t, err)
	var used []uint64
	for _, result := range results {
		if result.Quota != nil {
			result.Used += uint64(result.Quota.Held)
		}
		used = append(used, result.Used)
	}
	if !slices.Equal(used, want) {
		f.t.Fatalf("used %v, want %v", used, want)
	}
}

func TestWhatEachEndingLeavesCharged(t *testing.T) {
	for _, c := range []struct {
		status        string
		tokens        []uint64
		calls, billed uint64
	}{
		{"200", []uint64{40}, 1, 40},
		{"200", []uint64{50_000}, 1, 50_000},
		{"200", []uint64{0}, 1, 0},
		{"200", []uint64{40, 70}, 1, 70},
		{"200", nil, 1, 300},
		{"none", nil, 1, 300},
		{"\xff", nil, 1, 300},
		{"404", nil, 1, 0},
		{"502", nil, 0, 0},
		{"502", []uint64{40}, 0, 40},
	} {
		t.Run(fmt.Sprint(c.status, c.tokens), func(t *testing.T) {
			f := newFleet(t, ratelimit.Share)
			text := f.admit(bothScopes)
			f.expectUsed(bothScopes, 1, 1, 1, 300)
			f.reporter.Rules = func() *descriptors.Rules { return &descriptors.Rules{} } // the domain and the key are gone
			f.report(f.reporter, reportOf(text, c.status, c.tokens...), engine.Settled)
			f.report(f.admitter, reportOf(text, c.status, c.tokens...), engine.Duplicate)
			f.expectUsed(bothScopes, 1, 0, c.calls, c.billed)

			settlements := f.reports[0].Settlements
			last := settlements[len(settlements)-1]
			if len(f.events) != 1 || last.Account != "acme" || last.Cost != c.billed || !f.reports[0].AdmittedAt.Equal(anHourToMidnight) {
				t.Errorf("%d events of requests, and the report's is %+v", len(f.events), f.reports[0])
			}
		})
	}
}

func TestTheStatusAndTheCostMayComeApart(t *testing.T) {
	f := newFleet(t, ratelimit.Share)
	first, second := f.admit(bothScopes), f.admit(bothScopes)
	f.report(f.reporter, reportOf(first, "", 10), engine.Settled)
	f.expectUsed(bothScopes, 2, 2, 2, 310)
	f.report(f.reporter, reportOf(first, "404"), engine.Settled)
	f.report(f.reporter, reportOf(second, "200"), engine.Settled)
	f.report(f.reporter, reportOf(second, "", 20), engine.Settled)
	f.expectUsed(bothScopes, 2, 0, 2, 30)
}

func TestABadReceiptChangesNothing(t *testing.T) {
	f := newFleet(t, ratelimit.Share)
	text := f.admit(bothScopes)
	elsewhere := reportOf(text, "500", 9)
	elsewhere.Domain = "other"
	f.report(f.reporter, elsewhere, engine.WrongDomain)
	f.report(f.reporter, reportOf(text[1:], "500", 9), engine.Damaged)
	f.report(f.reporter, reportOf("", "500", make([]uint64, descriptors.MaxDescriptors)...), engine.Damaged)
	f.report(f.reporter, request("api tollgate_receipt="+text), engine.Incomplete)
	f.expectUsed(bothScopes, 1, 1, 1, 300)

	f.clock.Advance(receipt.MaxAge + time.Second)
	f.report(f.reporter, reportOf(text, "500", 9), engine.TooOld)
	f.expectUsed(bothScopes, 0, 0, 1, 0) // the hold has lapsed
}

func TestAReportBesideARequestLiftsNoLimit(t *testing.T) {
	f := newFleet(t, ratelimit.Share)
	text := f.admit("api api_key=sk_secret")
	f.admit("api user=ann")
	both := reportOf(text, "200")
	both.Descriptors = append(both.Descriptors, request("api user=ann").Descriptors...)
	var d engine.Decision
	rig.Must(t, f.reporter.Decide(t.Context(), both, &d))
	event := f.events[len(f.events)-1]
	if d.Reason != engine.OverLimit || event.Descriptors != 1 || len(event.Matches) != 1 {
		t.Errorf("got %+v", event)
	}
	f.expectUsed("api api_key=sk_secret", 1, 0, 1)
}

func TestOnlyAnAdmittedRequestThatMayOweAReportHasAReceipt(t *testing.T) {
	for _, shadow := range []bool{false, true} {
		f := newFleet(t, ratelimit.Share)
		f.admitter.Shadow = shadow
		var got []bool
		for _, text := range []string{"api user=ann", bothScopes, bothScopes, bothScopes, "api api_key=x", "api trial=a", "api trial=a"} {
			got = append(got, f.admit(text) != "")
		}
		if want := []bool{false, true, true, false, false, true, false}; !slices.Equal(got, want) {
			t.Errorf("with shadow mode %t, the receipts are %v, want %v", shadow, got, want)
		}
	}
}

func TestALeaseWithNoReportIsCountedOnceAsExpired(t *testing.T) {
	f := newFleet(t, ratelimit.Share)
	late := f.admit(bothScopes)
	f.clock.Advance(11 * time.Minute)
	f.admit(bothScopes)
	f.report(f.reporter, reportOf(late, "200", 5), engine.Settled)
	f.expectUsed(bothScopes, 2, 1, 2, 305)
	if f.events[1].ExpiredLeases != 1 || f.reports[0].ExpiredLeases != 0 {
		t.Errorf("expired: %d at the request, and %d at the report", f.events[1].ExpiredLeases, f.reports[0].ExpiredLeases)
	}
}

func TestACallerThatLeavesKeepsNoLease(t *testing.T) {
	f := newFleet(t, ratelimit.Share)
	f.admit("api paced=a")
	left, leave := context.WithCancel(t.Context())
	leave()
	for _, text := range []string{"api paced=a", bothScopes} {
		var d engine.Decision
		if err := f.admitter.Decide(left, request(text), &d); err == nil || d.Receipt != "" {
			t.Errorf("%s: got the receipt %q and the error %v", text, d.Receipt, err)
		}
	}
	f.expectUsed("api paced=a", 1, 1)
	f.expectUsed(bothScopes, 0, 0, 0, 0)
}

func TestReportsOfAnOutageAreRecordedAfterIt(t *testing.T) {
	for _, mode := range []ratelimit.Mode{ratelimit.Share, ratelimit.AllowAll, ratelimit.DenyAll} {
		f := newFleet(t, mode)
		before := f.admit(bothScopes)
		f.shared.down = true
		during := f.admit(bothScopes)
		f.report(f.reporter, reportOf(before, "502", 40), engine.Settled)
		f.report(f.reporter, reportOf(before, "502", 40), engine.Duplicate)
		want := []uint64{1, 0, 0, 40}
		if mode != ratelimit.DenyAll {
			f.report(f.reporter, reportOf(during, "200", 50_000), engine.Settled)
			want = []uint64{2, 0, 1, 50_040}
		}

		f.shared.down = false
		f.clock.Advance(time.Second)
		f.reporter.Store.(*ratelimit.Fallback).Flush()
		f.admitter.Store.(*ratelimit.Fallback).Flush()
		f.report(f.admitter, reportOf(before, "502", 40), engine.Duplicate)
		f.expectUsed(bothScopes, want...)
	}
}

// docs/reports.md states the bound: ceil(remaining / reserve) requests are admitted before any reports.
func TestParallelRequestsOvershootByWhatTheirReservesAllow(t *testing.T) {
	const size, reserve, cost, onlyTokens = 1000, 300, 8000, "api tokens=sk_secret"
	for _, remaining := range []uint64{1, 300, 301, 1000} {
		f := newFleet(t, ratelimit.Share)
		f.report(f.reporter, reportOf(f.admit(onlyTokens), "200", size-remaining), engine.Settled)
		var receipts []string
		for range 20 {
			if text := f.admit(onlyTokens); text != "" {
				receipts = append(receipts, text)
			}
		}
		for _, text := range receipts {
			f.report(f.reporter, reportOf(text, "200", cost), engine.Settled)
		}
		admitted := (remaining + reserve - 1) / reserve
		overshoot := admitted*cost - remaining
		f.expectUsed(onlyTokens, size+overshoot)
	}
}

func TestAResetFreesLeasesAndTheirReportsFreeNoOthers(t *testing.T) {
	const onlyCalls = "api api_key=sk_secret"
	f := newFleet(t, ratelimit.Share)
	f.clock.Advance(time.Second) // all that follows is within one slot
	before := f.admit(onlyCalls)
	f.clock.Advance(time.Second)
	reset := f.rules.Plan(request(onlyCalls), nil, nil).Charges[1]
	reset.Op, reset.Cost = ratelimit.Set, 0
	_, err := f.shared.Spend(t.Context(), []ratelimit.Charge{reset})
	rig.Must(t, err)
	f.expectUsed(onlyCalls, 1, 0, 1)

	f.admit(onlyCalls)
	f.report(f.reporter, reportOf(before, "200"), engine.Settled)
	f.expectUsed(onlyCalls, 2, 1, 2)
}
