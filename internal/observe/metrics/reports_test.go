package metrics_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const reportedRules = `
domain: d
scopes: {default: {cost: reported, reserve: 7, refund_on: 5xx}}
tiers: {free: [{concurrent: 9}, {requests_per_unit: 100, unit: day}]}
descriptors: [{key: tier, tier_from: descriptor}]
`

func TestReportsAreCountedApartFromRequests(t *testing.T) {
	log, clock := slog.New(slog.DiscardHandler), storetest.NewClock()
	inForce := active.New(log)
	rig.Must(t, inForce.Load(ruleyaml.Parse(ruleyaml.Source{Text: []byte(reportedRules)})))
	m := metrics.New(inForce)
	f := fixture{t, m, &engine.Engine{
		Rules: inForce.Rules, Store: ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.Now}), Log: log,
		Observers: []engine.Observer{m.Observe}, ReportObservers: []engine.ReportObserver{m.ObserveReport},
	}}
	send := func(entries ...descriptors.Entry) (receipt string) {
		var d engine.Decision
		rig.Must(t, f.engine.Decide(t.Context(), &descriptors.Request{Domain: "d", Descriptors: []descriptors.Descriptor{{Entries: entries}}}, &d))
		return d.Receipt
	}
	admit := func() string { return send(descriptors.Entry{Key: "tier", Value: "free"}) }
	report := func(receipt, status string) {
		send(descriptors.Entry{Key: descriptors.ReceiptKey, Value: receipt}, descriptors.Entry{Key: "status", Value: status})
	}

	admit()
	clock.Advance(time.Hour)
	served := admit()
	report(served, "200")
	report(served, "200")
	report(admit(), "503")
	report("nonsense", "200")

	scraped := f.scrape()
	for _, want := range []string{
		`requests_total{domain="d",result="allowed"} 3`,
		`request_duration_seconds_count 3`,
		`reports_total{domain="d",result="settled"} 2`,
		`reports_total{domain="d",result="duplicate"} 1`,
		`reports_total{domain="d",result="damaged"} 1`,
		`reports_total{domain="d",result="too_old"} 0`,
		`reported_cost_total{domain="d",scope="default"} 7`,
		`reserves_kept_total{domain="d",scope="default"} 1`,
		`refunds_total{domain="d",scope="default"} 1`,
		`leases_expired_total{domain="d"} 1`,
	} {
		if !strings.Contains(scraped, "tollgate_"+want+"\n") {
			t.Errorf("missing: %s", want)
		}
	}
}
