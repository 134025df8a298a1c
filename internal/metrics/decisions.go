package metrics

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// maxDetails bounds the label values that detailed_metric and value_to_metric
// can add. Later ones are counted together.
const (
	maxDetails   = 1000
	otherDetails = "other"
)

type decisions struct {
	calls    counters[call]
	byRule   counters[decision]
	byDetail counters[detail]
	degraded prometheus.Counter
	duration prometheus.Histogram
}

type call struct{ domain, result string }

type decision struct{ domain, rule, tier, result string }

type detail struct{ domain, rule, detail, result string }

func (d *decisions) register(factory promauto.Factory) {
	calls := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "requests_total", Help: "Requests decided: allowed, or the reason for refusing.",
	}, []string{"domain", "result"})
	d.calls.create = func(c call) prometheus.Counter { return calls.WithLabelValues(c.domain, c.result) }

	byRule := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "decisions_total", Help: "Checks of a limit, and descriptors that were decided without one.",
	}, []string{"domain", "rule", "tier", "result"})
	d.byRule.create = func(c decision) prometheus.Counter { return byRule.WithLabelValues(c.domain, c.rule, c.tier, c.result) }

	byDetail := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "detailed_decisions_total", Help: "Checks of a limit, by the values that its rule asks to see.",
	}, []string{"domain", "rule", "detail", "result"})
	d.byDetail.create = func(c detail) prometheus.Counter {
		return byDetail.WithLabelValues(c.domain, c.rule, c.detail, c.result)
	}

	d.degraded = factory.NewCounter(prometheus.CounterOpts{
		Name: "degraded_requests_total", Help: "Requests decided without Redis.",
	})
	d.duration = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "request_duration_seconds", Help: "Time taken to decide, without any hold for a turn.", Buckets: latencyBuckets,
	})
}

// Observe counts one decision.
func (d *decisions) Observe(_ context.Context, decided *rls.Decision) {
	var domain string
	if decided.Domain != nil {
		domain = decided.Domain.Name
	}
	result := cmp.Or(string(decided.Reason), "allowed")
	if decided.Shadow && decided.Reason != "" {
		result = "shadow_refused"
	}
	d.calls.get(call{domain, result}).Inc()
	d.duration.Observe(decided.Took.Seconds())
	if decided.Degraded {
		d.degraded.Inc()
	}
	for i := range decided.Matches {
		d.observeMatch(domain, decided, &decided.Matches[i])
	}
}

func (d *decisions) observeMatch(domain string, decided *rls.Decision, m *descriptors.Match) {
	if m.Outcome != descriptors.Limited {
		d.byRule.get(decision{domain, m.Label(), m.Tier, string(m.Outcome)}).Inc()
	}
	for i := m.From; i < m.To && decided.Results != nil; i++ {
		rule, result := decided.LimitName(m, i), "within_limit"
		switch {
		case decided.Results[i].Fits():
		case decided.Shadow || m.Shadow():
			result = "shadow_over_limit"
		default:
			result = "over_limit"
		}
		d.byRule.get(decision{domain, rule, m.Tier, result}).Inc()
		if m.Detail == "" {
			continue
		}
		counter := d.byDetail.find(detail{domain, rule, m.Detail, result})
		if counter == nil {
			shown := otherDetails
			if d.byDetail.size() < maxDetails {
				shown = strings.Clone(m.Detail) // or it could keep a whole request alive
			}
			counter = d.byDetail.get(detail{domain, rule, shown, result})
		}
		counter.Inc()
	}
}

// counters finds a series by a struct of its labels, which is several times
// quicker than Prometheus's own look-up.
type counters[Labels comparable] struct {
	create func(Labels) prometheus.Counter
	mu     sync.RWMutex
	known  map[Labels]prometheus.Counter
}

func (c *counters[Labels]) find(labels Labels) prometheus.Counter {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.known[labels]
}

func (c *counters[Labels]) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.known)
}

func (c *counters[Labels]) get(labels Labels) prometheus.Counter {
	if counter := c.find(labels); counter != nil {
		return counter
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[Labels]prometheus.Counter{}
	}
	c.known[labels] = c.create(labels)
	return c.known[labels]
}
