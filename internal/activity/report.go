package activity

import (
	"time"

	"github.com/tollgate-rls/tollgate/internal/metrics"
)

const (
	// listLength is how many accounts, and how many rules, a report names.
	listLength = 10
	// maxPoints bounds a chart. A longer span gets longer steps.
	maxPoints = 150
	// smoothing is the fewest seconds that a rate is taken over, or light traffic would be all spikes.
	smoothing = 3
)

// Report is what one replica did lately.
type Report struct {
	Since    time.Time        `json:"since" doc:"Where the counts start: up to ten seconds before the span asked for, or when the replica started."`
	Requests metrics.Requests `json:"requests"`
	Rates    []Rate           `json:"rates" doc:"Requests a second, oldest first."`
	Accounts []RefusedAccount `json:"accounts" maxItems:"10"`
	Rules    []RefusingRule   `json:"rules" maxItems:"10"`
	Inexact  bool             `json:"inexact" doc:"Set if over 128 accounts or rules had refusals in ten seconds. Their counts may then be too low."`
}

// Rate is requests a second, over the few seconds or the step that ended At.
type Rate struct {
	At          time.Time `json:"at" doc:"The end of its step."`
	Allowed     float64   `json:"allowed"`
	Refused     float64   `json:"refused"`
	WouldRefuse float64   `json:"would_refuse" doc:"Let by only because of shadow mode, or a rule in it."`
}

// RefusedAccount counts an account's refused requests.
type RefusedAccount struct {
	AccountCause
	Count uint64 `json:"count"`
}

// RefusingRule counts how often a limit or a rule refused a request.
type RefusingRule struct {
	metrics.Cause
	Count uint64 `json:"count"`
}

// Report sums up the last span, of at most [Memory].
func (r *Recorder) Report(span time.Duration) Report {
	r.mu.Lock()
	seconds := max(1, int(span/time.Second))
	firstPeriod := max(0, len(r.samples)-1-seconds) / periodSeconds
	samples := r.samples[firstPeriod*periodSeconds:]
	// Both lists are only appended to, so what is taken here can be read unlocked.
	periods := append([]period{r.sumOpenPeriod(r.metrics.Refusals(), false)}, r.periods[firstPeriod:]...)
	r.mu.Unlock()

	report := Report{
		Since: samples[0].at.UTC(), Requests: since(samples[0].Requests, r.metrics.Requests()),
		Rates: rates(samples, seconds), Accounts: []RefusedAccount{}, Rules: []RefusingRule{},
	}
	accounts, causes := map[AccountCause]uint64{}, map[metrics.Cause]uint64{}
	for _, p := range periods {
		report.Inexact = report.Inexact || p.inexact
		for _, entry := range p.accounts {
			accounts[entry.key] += entry.count
		}
		for _, entry := range p.causes {
			causes[entry.key] += entry.count
		}
	}
	for _, entry := range top(accounts, listLength, accountName) {
		report.Accounts = append(report.Accounts, RefusedAccount{entry.key, entry.count})
	}
	for _, entry := range top(causes, listLength, causeName) {
		report.Rules = append(report.Rules, RefusingRule{entry.key, entry.count})
	}
	return report
}

func accountName(a AccountCause) string { return a.Account + a.Rule + a.Tier }

// rates returns the points of a chart of the last seconds. Its steps are counted
// from the start of a period. In a chart of up to 25 minutes a step divides a
// period, so the old points keep their values as the chart moves.
func rates(samples []sample, seconds int) []Rate {
	step := 1
	for _, longer := range []int{2, 5, periodSeconds, 3 * periodSeconds} {
		if seconds/step > maxPoints {
			step = longer
		}
	}
	rates := []Rate{}
	for end := step; end < len(samples); end += step {
		age := len(samples) - 1 - end
		if age > seconds {
			continue
		}
		from, to := samples[max(0, end-max(step, smoothing))], samples[end]
		counts := since(from.Requests, to.Requests)
		elapsed := max(to.at.Sub(from.at), time.Millisecond).Seconds()
		rates = append(rates, Rate{
			At:          to.at.UTC(),
			Allowed:     float64(counts.Allowed) / elapsed,
			Refused:     float64(counts.Refused) / elapsed,
			WouldRefuse: float64(counts.WouldRefuse) / elapsed,
		})
	}
	return rates
}

// since returns the requests between two readings of the counts.
func since(then, now metrics.Requests) metrics.Requests {
	return metrics.Requests{Allowed: now.Allowed - then.Allowed, Refused: now.Refused - then.Refused, WouldRefuse: now.WouldRefuse - then.WouldRefuse}
}
