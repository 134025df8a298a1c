package metrics_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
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
  - {key: path, detailed_metric: true, rate_limit: {requests_per_unit: 9, unit: day}}
`

type fixture struct {
	metrics *metrics.Metrics
	service *rls.Service
}

func newFixture(t *testing.T) fixture {
	loaded, err := descriptors.Load(descriptors.Source{Text: []byte(rules)})
	rig.Must(t, err)
	m := metrics.New()
	return fixture{m, &rls.Service{
		Plan: loaded.Plan, Store: ratelimit.NewMemory(ratelimit.MemoryOptions{}), Log: slog.New(slog.DiscardHandler), Observe: m.Observe,
	}}
}

func (f fixture) ask(domain string, descriptors ...string) {
	body := strings.NewReader(protojson.Format(rig.Request(domain, descriptors...)))
	f.service.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/json", body))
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
	scraped := f.scrape()
	for _, want := range []string{
		`tollgate_requests_total{domain="d",result="allowed"} 1`,
		`tollgate_requests_total{domain="d",result="over_limit"} 2`,
		`tollgate_requests_total{domain="d",result="unknown_key"} 1`,
		`tollgate_decisions_total{domain="d",result="within_limit",rule="rate",tier="free"} 1`,
		`tollgate_decisions_total{domain="d",result="over_limit",rule="rate",tier="free"} 2`,
		`tollgate_decisions_total{domain="d",result="shadow_over_limit",rule="trial",tier=""} 3`,
		`tollgate_decisions_total{domain="d",result="unmatched",rule="",tier=""} 3`,
		`tollgate_decisions_total{domain="",result="unknown_domain",rule="",tier=""} 1`,
		`tollgate_request_duration_seconds_count 5`,
	} {
		if !strings.Contains(scraped, want+"\n") {
			t.Errorf("no line %s", want)
		}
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
