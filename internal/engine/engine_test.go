package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const ruleText = `
domain: shop
tiers:
  free:
    - {name: rate, capacity: 8, refill_rate: 1}
    - {name: daily, requests_per_unit: 1, unit: day}
api_keys: [{key: sk_secret, account: acme, tier: free}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: tier, tier_from: descriptor}
  - {key: path, detailed_metric: true, rate_limit: {name: per_path, requests_per_unit: 9, unit: day}}
  - {key: paced, rate_limit: {capacity: 5, leak_rate: 1/minute, max_delay: 2m}}
`

var anHourToMidnight = time.Date(2031, time.March, 1, 23, 0, 0, 0, time.UTC)

// fixture is an engine in memory whose clock stands still. It keeps every event.
type fixture struct {
	*engine.Engine
	t      *testing.T
	events []engine.Event
	// decision is reused for each request, as a transport does.
	decision engine.Decision
}

func newFixture(t *testing.T) *fixture {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(ruleText)})
	rig.Must(t, err)
	now := clock.NewManual(anHourToMidnight).Now
	f := &fixture{t: t}
	f.Engine = &engine.Engine{
		Rules:     func() *descriptors.Rules { return rules },
		Store:     ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: now}),
		Clock:     now,
		Log:       slog.New(slog.DiscardHandler),
		Observers: []engine.Observer{func(_ context.Context, event engine.Event) { f.events = append(f.events, event) }},
	}
	return f
}

// request reads a domain and descriptors of one entry, such as "shop a=x b=y".
// Its strings are slices of text, as a transport's are of the message.
func request(text string) *descriptors.Request {
	words := strings.Fields(text)
	request := &descriptors.Request{Domain: words[0]}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		request.Descriptors = append(request.Descriptors, descriptors.Descriptor{Entries: []descriptors.Entry{{Key: key, Value: value}}})
	}
	return request
}

// decide returns the event of a request.
func (f *fixture) decide(text string) engine.Event {
	f.t.Helper()
	rig.Must(f.t, f.Decide(f.t.Context(), request(text), &f.decision))
	return f.events[len(f.events)-1]
}

func TestAnEventTellsOfItsDecision(t *testing.T) {
	f := newFixture(t)
	f.decide("shop api_key=sk_secret")
	event := f.decide("shop api_key=sk_secret typo=1")

	wantSummary := engine.Summary{
		Time: anHourToMidnight, Account: "acme", KeyID: descriptors.DigestOf("sk_secret").ID(), Tier: "free",
		Reason: engine.OverLimit, RefusedBy: "daily", Took: event.Took,
	}
	if event.Summary != wantSummary || event.Domain != "shop" || event.Descriptors != 2 || f.decision.Wait != time.Hour {
		t.Errorf("got %+v and a wait of %v", event, f.decision.Wait)
	}
	wantMatches := []engine.Match{{Rule: "api_key", Tier: "free", Outcome: descriptors.Limited}, {Outcome: descriptors.Unmatched}}
	if !slices.Equal(event.Matches, wantMatches) {
		t.Errorf("the matches are %+v", event.Matches)
	}
	wantChecks := []engine.Check{
		{Limit: "rate", Tier: "free", Size: 8, Used: 1, Remaining: 7, Fits: true, OfTier: true},
		{Limit: "daily", Tier: "free", Size: 1, Used: 1, OfTier: true},
	}
	if !slices.Equal(event.Checks, wantChecks) {
		t.Errorf("the checks are %+v", event.Checks)
	}
}

func TestTheEventOfAReusedDecisionHasNothingOfTheOneBefore(t *testing.T) {
	f := newFixture(t)
	for i, length := range []int{20, 1, 6, 7, 20, 2} {
		event := f.decide("shop" + strings.Repeat(fmt.Sprint(" path=/", i), length))
		if len(event.Matches) != length || len(event.Checks) != length {
			t.Errorf("event %d has %d matches and %d checks, want %d", i, len(event.Matches), len(event.Checks), length)
		}
		for _, check := range event.Checks {
			if check.Detail != fmt.Sprint("path=/", i) {
				t.Errorf("event %d has %+v", i, check)
			}
		}
	}
}

// startsInside reports whether part is in the memory of whole.
func startsInside(part, whole string) bool {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return part != "" && offset < uintptr(len(whole))
}

func TestAnEventHoldsNoPartOfItsRequest(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{
		"shop api_key=sk_secret path=/a", "shop api_key=sk_secret", "shop api_key=sk_secret_unknown",
		"shop tier=free", "shop tier=sk_secret", "shop sk_secret=sk_secret", "sk_secret api_key=sk_secret",
	} {
		event := f.decide(text)
		texts := []string{event.Domain, event.Account, event.KeyID, event.Tier, event.RefusedBy}
		for _, match := range event.Matches {
			texts = append(texts, match.Rule, match.Tier)
		}
		for _, check := range event.Checks {
			texts = append(texts, check.Limit, check.Tier, check.Detail)
		}
		pinsRequest := slices.ContainsFunc(texts, func(part string) bool { return startsInside(part, text) })
		if pinsRequest || strings.Contains(fmt.Sprintf("%+v", event), "sk_secret") {
			t.Errorf("%s gives %+v", text, event)
		}
	}
}

func TestTheEventOfAReusedDecisionAllocatesNothing(t *testing.T) {
	f := newFixture(t)
	f.decide("shop api_key=sk_secret path=/a path=/b typo=1")
	if allocations := testing.AllocsPerRun(100, func() { f.events[0] = f.decision.Event() }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestACallerThatLeavesWhileHeldGetsItsChargesBack(t *testing.T) {
	f := newFixture(t)
	f.decide("shop paced=1")

	left, leave := context.WithCancel(t.Context())
	leave()
	err := f.Decide(left, request("shop paced=1 path=/a"), &f.decision)
	if !errors.Is(err, context.Canceled) || len(f.events) != 2 || !f.events[1].Cancelled {
		t.Fatalf("got %v and the events %+v", err, f.events)
	}
	if next := f.decide("shop path=/a"); next.Checks[0].Used != 1 {
		t.Errorf("the next request finds %+v", next.Checks)
	}
}
