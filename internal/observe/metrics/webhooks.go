package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
)

// WatchWebhooks reports this replica's attempts, and what is in the fleet's outbox.
func (m *Metrics) WatchWebhooks(stats func() webhooks.Stats) {
	for result, read := range map[string]func() float64{
		"success": func() float64 { return float64(stats().Delivered) },
		"failure": func() float64 { return float64(stats().Errors) },
	} {
		m.factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "webhook_attempts_total", Help: "Attempts to deliver a webhook.", ConstLabels: prometheus.Labels{"result": result},
		}, read)
	}
	for state, read := range map[webhooks.State]func() float64{
		webhooks.Waiting: func() float64 { return float64(stats().Waiting) },
		webhooks.Failing: func() float64 { return float64(stats().Failing) },
		webhooks.Failed:  func() float64 { return float64(stats().Failed) },
	} {
		m.factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "webhooks_undelivered", Help: "Webhooks in the outbox, which all replicas share.",
			ConstLabels: prometheus.Labels{"state": string(state)},
		}, read)
	}
	m.Gauge("webhook_receiver_gone", "1 if the receiver has answered 410, so that no replica sends to it.", func() float64 {
		if stats().Gone {
			return 1
		}
		return 0
	})
	m.Gauge("webhook_delay_seconds", "How long the oldest webhook that is waiting or failing has been queued.",
		func() float64 { return stats().Delay.Seconds() })
}
