// Package activity remembers a replica's last hour, in bounded memory: how many
// requests it allowed and refused, and which accounts and rules the refusals were.
package activity

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/rls"
)

const (
	// Memory is how far back a report can reach.
	Memory = time.Hour
	// periodSeconds is how finely refusals are kept. Requests are kept by the second.
	periodSeconds = 10
	maxPeriods    = int(Memory/time.Second) / periodSeconds
)

// Offender is an account that was refused, and by what.
type Offender struct {
	Account string `json:"account"`
	metrics.Cause
}

// Recorder keeps the last hour. Only accounts cost a decision anything: the
// rest is read from the metrics once a second.
type Recorder struct {
	metrics *metrics.Metrics

	offendersMu sync.Mutex
	offenders   *tally[Offender]

	mu sync.Mutex
	// samples has the counts at each second, from the start of the oldest period.
	samples []sample
	periods []period
	// refusals are the counts at the start of the open period.
	refusals map[metrics.Cause]uint64
}

type sample struct {
	at time.Time
	metrics.Requests
}

type period struct {
	offenders []ranked[Offender]
	causes    []ranked[metrics.Cause]
	inexact   bool
}

// New returns a recorder that starts now.
func New(m *metrics.Metrics, now time.Time) *Recorder {
	return &Recorder{metrics: m, offenders: newTally[Offender](), samples: []sample{{now, m.Requests()}}, refusals: m.Refusals()}
}

// Observe notes whose request was refused, or would have been.
func (r *Recorder) Observe(d *rls.Decision) {
	var offender Offender
	if d.Reason != "" {
		offender.Rule, offender.Result = d.Culprit(), string(d.Reason)
	} else if offender.Rule = shadowCulprit(d); offender.Rule != "" {
		offender.Result = string(rls.OverLimit)
	} else {
		return
	}
	if offender.Account, offender.Tier = d.Customer(); offender.Account == "" {
		return
	}
	offender.Domain, offender.Shadow = d.Domain.Name, !d.Refused()
	r.offendersMu.Lock()
	r.offenders.add(offender)
	r.offendersMu.Unlock()
}

// shadowCulprit names a shadow limit that the request is over, if any.
func shadowCulprit(d *rls.Decision) string {
	for i := range d.Matches {
		m := &d.Matches[i]
		for at := m.From; at < m.To && d.Results != nil && m.Shadow(); at++ {
			if !d.Results[at].Fits() {
				return d.LimitName(m, at)
			}
		}
	}
	return ""
}

// Run calls Tick each second until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			r.Tick(time.Now())
		case <-ctx.Done():
			return
		}
	}
}

// Tick ends a second.
func (r *Recorder) Tick(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples, sample{now, r.metrics.Requests()})
	if len(r.samples)%periodSeconds != 1 {
		return
	}
	refusals := r.metrics.Refusals()
	r.periods, r.refusals = append(r.periods, r.openPeriod(refusals, true)), refusals
	if len(r.periods) > maxPeriods {
		r.periods, r.samples = r.periods[1:], r.samples[periodSeconds:]
	}
}

// openPeriod sums up the time since the last period ended, and may end this one.
func (r *Recorder) openPeriod(refusals map[metrics.Cause]uint64, end bool) (p period) {
	r.offendersMu.Lock()
	p.offenders, p.inexact = r.offenders.entries(), r.offenders.inexact
	if end {
		r.offenders.reset()
	}
	r.offendersMu.Unlock()

	fresh := map[metrics.Cause]uint64{}
	for cause, count := range refusals {
		if count > r.refusals[cause] {
			fresh[cause] = count - r.refusals[cause]
		}
	}
	p.causes, p.inexact = top(fresh, tallySize, causeName), p.inexact || len(fresh) > tallySize
	return p
}

func causeName(c metrics.Cause) string { return fmt.Sprint(c) }
