package metrics

import "github.com/prometheus/client_golang/prometheus"

// WatchEvictions reports the keys that Redis evicts for want of room.
func (m *Metrics) WatchEvictions(total func() uint64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "redis_evicted_keys_total", Help: "Keys that Redis has evicted since this replica first asked it.",
	}, func() float64 { return float64(total()) })
}
