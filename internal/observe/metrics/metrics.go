// Package metrics is what Prometheus sees of Tollgate. It counts the engine's
// events, and reads the state of the other parts at each scrape.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// latencyBuckets run from 25 µs to 1 s.
var latencyBuckets = []float64{25e-6, 50e-6, 100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .02, .05, .1, .25, 1}

// Metrics holds every series. No label takes a value from a request, except
// where a rule asks for detail.
type Metrics struct {
	registry *prometheus.Registry
	factory  promauto.Factory
	decisions
	reports    reports
	roundTrips prometheus.Histogram
	batchSizes prometheus.Histogram
	redisFails prometheus.Counter
}

// New returns metrics with nothing counted, for the rules in a inForce.
func New(inForce *active.Holder) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	ours := prometheus.WrapRegistererWithPrefix("tollgate_", registry)
	factory := promauto.With(ours)
	m := &Metrics{registry: registry, factory: factory}
	ours.MustRegister(collector{&m.decisions, inForce.Rules}, rulesVersion{inForce})
	m.watchRules(inForce)
	m.reports = newReports(inForce.Rules)
	ours.MustRegister(&m.reports)
	m.expiredLeases = m.reports.expiredLeases
	m.degraded = factory.NewCounter(prometheus.CounterOpts{Name: "degraded_requests_total", Help: "Requests decided without Redis."})
	m.duration = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "request_duration_seconds", Help: "Time taken to decide, without any hold for a turn.", Buckets: latencyBuckets,
	})
	m.roundTrips = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "redis_round_trip_seconds", Help: "Time that a batch took to reach Redis and come back.", Buckets: latencyBuckets,
	})
	m.batchSizes = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "redis_batch_calls", Help: "Calls that shared a round trip.", Buckets: prometheus.ExponentialBuckets(1, 2, 11),
	})
	m.redisFails = factory.NewCounter(prometheus.CounterOpts{Name: "redis_errors_total", Help: "Round trips that failed."})
	return m
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// ObserveRoundTrip counts one round trip to Redis.
func (m *Metrics) ObserveRoundTrip(calls int, took time.Duration, err error) {
	m.roundTrips.Observe(took.Seconds())
	m.batchSizes.Observe(float64(calls))
	if err != nil {
		m.redisFails.Inc()
	}
}

// Gauge adds a gauge that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Counter adds a counter that is read at each scrape.
func (m *Metrics) Counter(name, help string, read func() uint64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

// Flag adds a gauge that is 1 or 0.
func (m *Metrics) Flag(name, help string, read func() bool) {
	m.Gauge(name, help, func() float64 {
		if read() {
			return 1
		}
		return 0
	})
}

// WatchDrops reports the usages that a store in memory forgets for want of room.
func (m *Metrics) WatchDrops(drops func() ratelimit.Drops) {
	for client, read := range map[string]func() float64{
		"known":   func() float64 { return float64(drops().Protected) },
		"unknown": func() float64 { return float64(drops().Others) },
	} {
		m.factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "memory_drops_total", Help: "Usages that were forgotten because memory was full.",
			ConstLabels: prometheus.Labels{"client": client},
		}, read)
	}
}

// WatchBacklog reports the costs that were admitted without Redis and are charged to it later.
func (m *Metrics) WatchBacklog(backlog func() (keys int, dropped uint64)) {
	m.Gauge("backlog_keys", "Usages with costs that were admitted without Redis, until shortly after it has them.", func() float64 {
		keys, _ := backlog()
		return float64(keys)
	})
	m.factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "backlog_dropped_total", Help: "Charges admitted without Redis that it never gets, because the backlog was full.",
	}, func() float64 {
		_, dropped := backlog()
		return float64(dropped)
	})
}

// WatchEvictions reports the keys that Redis evicts for want of room.
func (m *Metrics) WatchEvictions(total func() uint64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "redis_evicted_keys_total", Help: "Keys that Redis has evicted since this replica first asked it.",
	}, func() float64 { return float64(total()) })
}

// watchRules reports how loading the rules goes.
func (m *Metrics) watchRules(inForce *active.Holder) {
	for result, read := range map[string]func() float64{
		"success": func() float64 { return float64(inForce.Status().Loads) },
		"failure": func() float64 { return float64(inForce.Status().Failures) },
	} {
		m.factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "rule_loads_total", Help: "Attempts to load rules.", ConstLabels: prometheus.Labels{"result": result},
		}, read)
	}
	m.Flag("rules_stale", "1 while the latest rules are refused and older ones are in force.",
		func() bool { return inForce.Status().Err != nil })
}

var versionDesc = prometheus.NewDesc("rules_info", "1, with the version of the rules in force.", []string{"version"}, nil)

// rulesVersion collects the series rules_info.
type rulesVersion struct{ inForce *active.Holder }

func (rulesVersion) Describe(to chan<- *prometheus.Desc) { to <- versionDesc }

func (v rulesVersion) Collect(to chan<- prometheus.Metric) {
	to <- valid(prometheus.NewConstMetric(versionDesc, prometheus.GaugeValue, 1, v.inForce.Rules().Version))
}
