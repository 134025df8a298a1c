package activity_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const rules = `
domain: d
tiers:
  closed: [{name: rate, requests_per_unit: 0, unit: day}, {scope: tokens, unlimited: true}]
  pair: [{name: calls, requests_per_unit: 0, unit: day}, {name: tokens, scope: tokens, requests_per_unit: 0, unit: day}]
  open: [{name: rate, capacity: 1000000, refill_rate: 1}, {scope: tokens, unlimited: true}]
api_keys:
  - {key: ann, account: ann, tier: closed}
  - {key: bob, account: bob, tier: closed}
  - {key: cat, account: cat, tier: open}
  - {key: dan, account: dan, tier: pair}
descriptors:
  - {key: tokens_of, tier_from: api_keys, scope: tokens}
  - {key: api_key, tier_from: api_keys}
  - {key: trial, shadow_mode: true, rate_limit: {name: trial, requests_per_unit: 0, unit: day}}
`

type fixture struct {
	*activity.Recorder
	t       testing.TB
	rules   *active.Holder
	metrics *metrics.Metrics
	engine  *engine.Engine
	clock   *clock.Manual
}

func newFixture(t testing.TB) *fixture {
	log := slog.New(slog.DiscardHandler)
	inForce := active.New(log)
	rig.Must(t, inForce.Load(ruleyaml.Parse(ruleyaml.Source{Text: []byte(rules)})))
	f := &fixture{t: t, rules: inForce, metrics: metrics.New(inForce), clock: clock.NewManual(time.Unix(0, 0))}
	f.engine = &engine.Engine{Rules: inForce.Rules, Store: ratelimit.NewMemory(ratelimit.MemoryOptions{}), Log: log}
	f.Recorder = activity.New(f.metrics, f.clock.Now)
	return f
}

// decide takes descriptors of one entry, such as "api_key=ann".
func (f *fixture) decide(entries ...string) engine.Event {
	request := &descriptors.Request{Domain: "d"}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		request.Descriptors = append(request.Descriptors, descriptors.Descriptor{Entries: []descriptors.Entry{{Key: key, Value: value}}})
	}
	var decision engine.Decision
	rig.Must(f.t, f.engine.Decide(f.t.Context(), request, &decision))
	return decision.Event()
}

// observe is what a replica does with each event.
func (f *fixture) observe(event engine.Event) {
	f.metrics.Observe(context.Background(), event)
	f.Observe(context.Background(), event)
}

func (f *fixture) ask(times int, entries ...string) {
	for range times {
		f.observe(f.decide(entries...))
	}
}

func (f *fixture) pass(seconds int) {
	for range seconds {
		f.clock.Advance(time.Second)
		f.Tick()
	}
}

func summary(report activity.Report) string {
	text := fmt.Sprint(report.Requests) + rankings(report.Rankings)
	if shadow := rankings(report.Shadow); shadow != "" {
		text += " shadow:" + shadow
	}
	return text
}

func rankings(r activity.Rankings) (text string) {
	for _, account := range r.Accounts {
		text += fmt.Sprintf(" %s:%d(%s)", account.Account, account.Count, causes(account.Causes))
	}
	for _, address := range r.Addresses {
		text += fmt.Sprintf(" %s:%d(%s)", address.Address, address.Count, causes(address.Causes))
	}
	for _, rule := range r.Rules {
		text += fmt.Sprintf(" [%s %s %d]", rule.Rule, rule.Result, rule.Count)
	}
	return text
}

func causes(counts []activity.CauseCount) string {
	var parts []string
	for _, cause := range counts {
		parts = append(parts, fmt.Sprint(cause.Rule, " ", cause.Count))
	}
	return strings.Join(parts, ", ")
}

func (f *fixture) wantMinute(want string) {
	f.t.Helper()
	if got := summary(f.Report(time.Minute)); got != want {
		f.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAReportCoversItsSpan(t *testing.T) {
	f := newFixture(t)
	f.ask(7, "api_key=ann")
	f.pass(600)
	f.ask(2, "api_key=ann")
	f.ask(3, "api_key=bob")
	f.ask(4, "api_key=cat")
	f.pass(13)
	f.ask(1, "api_key=cat", "trial=1")
	f.ask(6, "api_key=invented")

	for span, want := range map[time.Duration]string{
		time.Minute: "{4 11 1} bob:3(rate 3) ann:2(rate 2) [api_key unknown_key 6] [rate over_limit 5] shadow: cat:1(trial 1) [trial over_limit 1]",
		time.Hour:   "{4 18 1} ann:9(rate 9) bob:3(rate 3) [rate over_limit 12] [api_key unknown_key 6] shadow: cat:1(trial 1) [trial over_limit 1]",
	} {
		if report := f.Report(span); summary(report) != want || report.Inexact {
			t.Errorf("over %v: got %s, want %s", span, summary(report), want)
		}
	}
	rates := f.Report(time.Minute).Rates
	busy := activity.Rate{At: time.Unix(601, 0).UTC(), Allowed: 4.0 / 3, Refused: 5.0 / 3}
	if len(rates) != 61 || !slices.Contains(rates, busy) {
		t.Errorf("got %d rates, want 61 with %v: %v", len(rates), busy, rates)
	}

	f.pass(2 * 3600)
	report := f.Report(activity.Memory)
	if summary(report) != "{0 0 0}" || len(report.Rates) != 120 || f.clock.Now().Sub(report.Since) > activity.Memory+10*time.Second {
		t.Errorf("two hours later: %s, with %d rates since %v", summary(report), len(report.Rates), report.Since)
	}
}

func TestOldPeriodsAreDropped(t *testing.T) {
	f := newFixture(t)
	for range 1000 {
		f.ask(1, "api_key=ann")
		f.pass(10)
	}
	if history := f.History(); len(history.Closed) > 370 || history.First+len(history.Closed) != 1000 {
		t.Errorf("got %d periods from number %d", len(history.Closed), history.First)
	}

	f.clock.Advance(-24 * time.Hour)
	f.pass(1)
	f.wantMinute("{0 0 0}")
}

func TestTheMostRefusedStandOutOfACrowd(t *testing.T) {
	f := newFixture(t)
	const crowd, heavy = 50_000, 5_000
	event := f.decide("api_key=ann")
	for i := range crowd {
		event.Account = fmt.Sprint("one-of-many-", i)
		f.observe(event)
		if i%(crowd/heavy) == 0 {
			event.Account = "heavy"
			f.observe(event)
		}
	}
	report := f.Report(time.Minute)
	first := report.Accounts[0]
	if !report.Inexact || len(report.Accounts) > 10 || first.Account != "heavy" || first.Count > heavy || first.Count < heavy-(crowd+heavy)/128 {
		t.Errorf("got %s", summary(report))
	}
	if report.Rules[0].Count != crowd+heavy {
		t.Errorf("the rule refused %d, want %d", report.Rules[0].Count, crowd+heavy)
	}
}

// workloads return a step that observes one decision of one limit.
var workloads = map[string]func(*fixture) func(){
	"allowed": func(f *fixture) func() {
		event := f.decide("api_key=cat")
		return func() { f.observe(event) }
	},
	"refused": func(f *fixture) func() {
		event := f.decide("api_key=ann")
		return func() { f.observe(event) }
	},
	"flood of addresses": func(f *fixture) func() {
		event := f.decide("api_key=invented", "remote_address=10.0.0.0")
		return func() {
			event.Client = netip.PrefixFrom(event.Client.Addr().Next(), 32)
			f.observe(event)
		}
	},
	"refused crowd": func(f *fixture) func() {
		event, accounts, next := f.decide("api_key=ann"), make([]string, 10_000), 0
		for i := range accounts {
			accounts[i] = fmt.Sprint("account-", i)
		}
		return func() {
			event.Account, next = accounts[next], (next+1)%len(accounts)
			f.observe(event)
		}
	},
}

func TestObservingAllocatesNothing(t *testing.T) {
	for name, workload := range workloads {
		step := workload(newFixture(t))
		if allocations := testing.AllocsPerRun(5, func() {
			for range 1000 {
				step()
			}
		}); allocations != 0 {
			t.Errorf("%s: %v allocations in 1000 decisions", name, allocations)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	for name, workload := range workloads {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for step := workload(newFixture(b)); b.Loop(); {
				step()
			}
		})
	}
}
