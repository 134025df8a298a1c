package activity

import (
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
)

const (
	// maxPoints bounds a chart. A longer span gets longer steps.
	maxPoints = 150
	// smoothing is the fewest seconds that a rate is taken over, or light traffic would be all spikes.
	smoothing = 3
)

// Report is what one replica or several did lately.
type Report struct {
	Since    time.Time        `json:"since" doc:"Where the counts start: up to ten seconds before the span asked for, or when the first replica started."`
	Requests metrics.Requests `json:"requests"`
	Rates    []Rate           `json:"rates" doc:"Requests a second, oldest first."`
	Rankings
	Shadow  Rankings `json:"shadow" doc:"The same for requests that went ahead only because of shadow mode, or a rule in it."`
	Inexact bool     `json:"inexact" doc:"Set if ten seconds had too many different refusals to keep. The counts in the lists may then be too low."`
}

// Rate is requests a second, over the few seconds or the step that ended At.
type Rate struct {
	At          time.Time `json:"at" doc:"The end of its step."`
	Allowed     float64   `json:"allowed"`
	Refused     float64   `json:"refused"`
	WouldRefuse float64   `json:"would_refuse" doc:"Let by only because of shadow mode, or a rule in it."`
}

// Span is the time that a report covers.
type Span struct {
	// Length is how far the report reaches back from Now.
	Length time.Duration
	Now    time.Time
	// Started is when counting began. Nothing is said of the time before.
	Started time.Time
	// Lag is how long before Now the rates end, because later seconds may not have arrived yet.
	Lag time.Duration
}

// Sum makes a report of periods, which may be in any order and of any replicas.
func Sum(periods []Period, span Span) Report {
	start := span.Now.Add(-span.Length).Truncate(periodSeconds * time.Second)
	report := Report{Since: start.UTC(), Rates: rates(periods, span)}
	if span.Started.After(start) {
		report.Since = span.Started.UTC()
	}

	accounts, addresses, rules := totals{}, totals{}, totals{}
	for _, period := range periods {
		if period.End <= start.Unix() {
			continue
		}
		for _, second := range period.Seconds {
			report.Requests = report.Requests.Plus(second.Requests)
		}
		accounts.add(period.Accounts)
		addresses.add(period.Addresses)
		rules.add(period.Rules)
		report.Inexact = report.Inexact || period.Inexact
	}
	report.Rankings = rank(accounts.enforced(), addresses.enforced(), rules.enforced())
	report.Shadow = rank(accounts.shadow(), addresses.shadow(), rules.shadow())
	return report
}

// rates returns the points of a chart. Each lies at a multiple of the step, so the
// old points keep their values as the chart moves.
func rates(periods []Period, span Span) []Rate {
	length := int64(span.Length / time.Second)
	step := int64(1)
	for _, longer := range []int64{2, 5, 10, 30} {
		if length/step > maxPoints {
			step = longer
		}
	}

	bySecond := map[int64]metrics.Requests{}
	for _, period := range periods {
		for _, second := range period.Seconds {
			bySecond[second.End] = bySecond[second.End].Plus(second.Requests)
		}
	}

	rates := []Rate{}
	started, last := span.Started.Unix(), span.Now.Add(-span.Lag).Unix()
	first := max(last-length, started+1)
	firstStep := (first + step - 1) / step * step
	for end := firstStep; end <= last; end += step {
		seconds := min(max(step, smoothing), end-started)
		var sum metrics.Requests
		for age := range seconds {
			sum = sum.Plus(bySecond[end-age])
		}
		rates = append(rates, Rate{
			At:          time.Unix(end, 0).UTC(),
			Allowed:     float64(sum.Allowed) / float64(seconds),
			Refused:     float64(sum.Refused) / float64(seconds),
			WouldRefuse: float64(sum.WouldRefuse) / float64(seconds),
		})
	}
	return rates
}
