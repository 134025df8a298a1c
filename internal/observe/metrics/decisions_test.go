package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const rules = `
domain: d
tiers: {free: {name: rate, capacity: 1, refill_rate: 1/day}}
api_keys: [{key: k, account: ann, tier: free}]
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: trial, shadow_mode: true, rate_limit: {requests_per_unit: 0, unit: day}}
  - {key: user, rate_limit: {name: per_user, capacity: 10, refill_rate: 1/day}}
  - {key: path, detailed_metric: true, rate_limit: {requests_per_unit: 9, unit: day}}
`

type fixture struct {
	t       *testing.T
	metrics *metrics.Metrics
	engine  *engine.Engine
}

func newFixture(t *testing.T) fixture {
	inForce := active.New(slog.New(slog.DiscardHandler))
	rig.Must(t, inForce.Load(ruleyaml.Parse(ruleyaml.Source{Text: []byte(rules)})))
	m := metrics.New(inForce)
	return fixture{t, m, &engine.Engine{
		Rules: inForce.Rules,
		Store: ratelimit.NewMemory(ratelimit.MemoryOptions{}), Log: slog.New(slog.DiscardHandler), Observers: []engine.Observer{m.Observe},
	}}
}

// ask takes descriptors of one entry, such as "api_key=k".
func (f fixture) ask(domain string, entries ...string) {
	request := &descriptors.Request{Domain: domain}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		request.Descriptors = append(request.Descriptors, descriptors.Descriptor{Entries: []descriptors.Entry{{Key: key, Value: value}}})
	}
	rig.Must(f.t, f.engine.Decide(f.t.Context(), request, new(engine.Decision)))
}

func (f fixture) scrape() string {
	response := httptest.NewRecorder()
	f.metrics.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestDecisionsAreCountedByRule(t *testing.T) {
	f := newFixture(t)
	for range 3 {
		f.ask("d", "api_key=k", "trial=1", "typo=1")
	}
	f.ask("d", "api_key=invented")
	f.ask("elsewhere", "a=1")
	f.want(t,
		`tollgate_requests_total{domain="d",result="allowed"} 0`,
		`tollgate_requests_total{domain="d",result="shadow_refused"} 1`,
		`tollgate_requests_total{domain="d",result="over_limit"} 2`,
		`tollgate_requests_total{domain="d",result="unknown_key"} 1`,
		`tollgate_decisions_total{domain="d",result="within_limit",rule="rate",tier="free"} 1`,
		`tollgate_decisions_total{domain="d",result="over_limit",rule="rate",tier="free"} 2`,
		`tollgate_decisions_total{domain="d",result="shadow_over_limit",rule="trial",tier=""} 3`,
		`tollgate_decisions_total{domain="d",result="unmatched",rule="",tier=""} 3`,
		`tollgate_decisions_total{domain="",result="unknown_domain",rule="",tier=""} 1`,
		`tollgate_request_duration_seconds_count 5`,
	)
}

func (f fixture) want(t *testing.T, lines ...string) {
	t.Helper()
	scraped := f.scrape()
	for _, line := range lines {
		if !strings.Contains(scraped, line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestLevelsAreCountedByLimit(t *testing.T) {
	f := newFixture(t)
	f.want(t, `tollgate_limit_used_ratio_count{domain="d",rule="rate",tier="free"} 0`)
	for range 12 {
		f.ask("d", "user=ann")
	}
	const limit = `{domain="d",rule="per_user",tier=""`
	f.want(t,
		`tollgate_limit_used_ratio_bucket`+limit+`,le="0.1"} 1`,
		`tollgate_limit_used_ratio_bucket`+limit+`,le="0.5"} 5`,
		`tollgate_limit_used_ratio_bucket`+limit+`,le="0.8"} 8`,
		`tollgate_limit_used_ratio_bucket`+limit+`,le="0.99"} 9`,
		`tollgate_limit_used_ratio_count`+limit+`} 12`,
		`tollgate_near_limit_total`+limit+`} 2`,
	)
	if scraped := f.scrape(); !strings.Contains(scraped, `tollgate_limit_used_ratio_sum`+limit+`} 7.4999`) {
		t.Errorf("the shares do not add up to 7.5:\n%s", scraped)
	}
}

func TestGlobalShadowModeCountsWhatItWouldRefuse(t *testing.T) {
	f := newFixture(t)
	f.engine.Shadow = true
	for _, key := range []string{"k", "k", "invented"} {
		f.ask("d", "api_key="+key)
	}
	if got, want := f.metrics.Requests(), (metrics.Requests{Allowed: 1, WouldRefuse: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	f.want(t, `tollgate_requests_total{domain="d",result="shadow_refused"} 2`)
}

// Go cannot list a type's constants, so this reads them from the source.
func TestEveryReasonIsCountedAsItself(t *testing.T) {
	source := rig.Read(t, rig.Root("internal", "engine", "decision.go")) + rig.Read(t, rig.Root("pkg", "descriptors", "match.go"))
	reasons := 0
	for _, constant := range regexp.MustCompile(`(Reason|Outcome) += "(\w+)"`).FindAllStringSubmatch(source, -1) {
		if kind, name := constant[1], constant[2]; kind == "Reason" || descriptors.Outcome(name).Refuses() {
			reasons++
			f := newFixture(t)
			f.metrics.Observe(t.Context(), engine.Event{Summary: engine.Summary{Reason: engine.Reason(name)}})
			f.want(t, `tollgate_requests_total{domain="",result="`+name+`"} 1`)
		}
	}
	if reasons < 8 {
		t.Errorf("found only %d reasons", reasons)
	}
}

func TestAnUnlistedReasonIsNotOverLimit(t *testing.T) {
	f := newFixture(t)
	f.metrics.Observe(t.Context(), engine.Event{Summary: engine.Summary{Reason: "novel"}})
	f.want(t, `tollgate_requests_total{domain="",result="other"} 1`, `tollgate_requests_total{domain="",result="over_limit"} 0`)
	if got := f.metrics.Requests(); got != (metrics.Requests{Refused: 1}) {
		t.Errorf("got %+v, want one refusal", got)
	}
}

type deadStore struct{ ratelimit.Store }

func (deadStore) Spend(context.Context, []ratelimit.Charge) ([]ratelimit.Result, error) {
	return nil, errors.New("down")
}

func TestRefusalsForWantOfTheStoreNameTheirRules(t *testing.T) {
	for _, shadow := range []bool{false, true} {
		f := newFixture(t)
		f.engine.Store, f.engine.Shadow = deadStore{}, shadow
		f.ask("d", "api_key=k", "trial=1", "typo=1")
		f.want(t, `tollgate_decisions_total{domain="d",result="unavailable",rule="api_key",tier="free"} 1`)
	}
}

func TestInventedDomainsAddNoSeries(t *testing.T) {
	f := newFixture(t)
	before := strings.Count(f.scrape(), "\ntollgate_")
	for i := range 100_000 {
		f.ask(fmt.Sprint("invented-", i), "a=")
	}
	f.want(t, `tollgate_decisions_total{domain="",result="unknown_domain",rule="",tier=""} 100000`)
	if after := strings.Count(f.scrape(), "\ntollgate_"); after != before {
		t.Errorf("%d series became %d", before, after)
	}
}

func TestDetailIsCapped(t *testing.T) {
	f := newFixture(t)
	for i := range 1500 {
		f.ask("d", fmt.Sprint("path=/", i))
	}
	scraped := f.scrape()
	if got := strings.Count(scraped, "\ntollgate_detailed_decisions_total{"); got != 1001 ||
		!strings.Contains(scraped, `{detail="other",domain="d",result="within_limit",rule="path"} 500`) ||
		!strings.Contains(scraped, `{detail="path=/7",domain="d",result="within_limit",rule="path"} 1`) {
		t.Errorf("1500 values made %d series", got)
	}
}
