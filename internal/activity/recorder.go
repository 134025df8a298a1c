// Package activity remembers a replica's last hour, in bounded memory: how many
// requests it allowed and refused, which accounts were refused most, and by which rules.
package activity

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/pkg/clock"
)

const (
	// Memory is how far back a report can reach.
	Memory = time.Hour
	// periodSeconds is how finely refusals are kept. Requests are kept by the second.
	periodSeconds = 10
	maxPeriods    = int(Memory/time.Second) / periodSeconds
)

// AccountCause is an account that was refused, and what refused it.
type AccountCause struct {
	Account string `json:"account"`
	metrics.Cause
}

// Recorder keeps the last hour. It counts refused accounts itself, from the
// engine's events. All else it reads from the metrics once a second, so that it
// adds no work to a decision.
type Recorder struct {
	metrics *metrics.Metrics
	clock   clock.Clock

	// accounts counts the refusals of the open period. It has a lock of its own,
	// so that a report holds up no decision.
	accountsMu sync.Mutex
	accounts   *tally[AccountCause]

	mu sync.Mutex
	// samples has the counts at each second, from the start of the oldest period.
	samples []sample
	// periods are the closed ones, oldest first. The open period is the time since.
	periods []period
	// refusalsAtOpen are the metrics' counts at the start of the open period.
	refusalsAtOpen map[metrics.Cause]uint64
}

// sample is the metrics' counts of requests at one time.
type sample struct {
	at time.Time
	metrics.Requests
}

// period is the refusals of periodSeconds, by account and by cause.
type period struct {
	accounts []counted[AccountCause]
	causes   []counted[metrics.Cause]
	// inexact is set if there were too many accounts or causes to keep them all.
	inexact bool
}

// New returns a recorder that starts at the clock's time. A nil clock is the machine's.
func New(m *metrics.Metrics, now clock.Clock) *Recorder {
	return &Recorder{
		metrics:        m,
		clock:          now,
		accounts:       newTally[AccountCause](),
		samples:        []sample{{now.Now(), m.Requests()}},
		refusalsAtOpen: m.Refusals(),
	}
}

// Observe is the [engine.Observer] that notes whose request was refused, or
// would have been but for shadow mode.
func (r *Recorder) Observe(_ context.Context, event engine.Event) {
	if event.Account == "" {
		return
	}
	rule, reason := event.RefusedBy, event.Reason
	if reason == "" {
		rule, reason = exceededShadowLimit(event.Checks()), engine.OverLimit
		if rule == "" {
			return
		}
	}
	cause := metrics.Cause{Domain: event.Domain, Rule: rule, Tier: event.Tier, Result: string(reason), Shadow: !event.Refused()}
	r.accountsMu.Lock()
	r.accounts.add(AccountCause{Account: event.Account, Cause: cause})
	r.accountsMu.Unlock()
}

// exceededShadowLimit returns the name of the first shadow limit that had no room, or "".
func exceededShadowLimit(checks []engine.Check) string {
	for i := range checks {
		if checks[i].Shadow && !checks[i].Fits {
			return checks[i].Limit
		}
	}
	return ""
}

// Run calls Tick each second until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ticks := time.Tick(time.Second)
	for {
		select {
		case <-ticks:
			r.Tick()
		case <-ctx.Done():
			return
		}
	}
}

// Tick ends a second: it takes a sample, and closes the open period if that is full.
func (r *Recorder) Tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples, sample{r.clock.Now(), r.metrics.Requests()})
	secondsKept := len(r.samples) - 1
	if secondsKept%periodSeconds != 0 {
		return
	}

	refusals := r.metrics.Refusals()
	r.periods = append(r.periods, r.sumOpenPeriod(refusals, true))
	r.refusalsAtOpen = refusals
	if len(r.periods) > maxPeriods {
		r.periods = r.periods[1:]
		r.samples = r.samples[periodSeconds:]
	}
}

// sumOpenPeriod returns the refusals of the open period, given the metrics'
// present counts. If closing is set, accounts are counted from zero again.
func (r *Recorder) sumOpenPeriod(refusals map[metrics.Cause]uint64, closing bool) period {
	r.accountsMu.Lock()
	accounts, accountsInexact := r.accounts.entries(), r.accounts.inexact
	if closing {
		r.accounts.reset()
	}
	r.accountsMu.Unlock()

	added := map[metrics.Cause]uint64{}
	for cause, count := range refusals {
		if count > r.refusalsAtOpen[cause] {
			added[cause] = count - r.refusalsAtOpen[cause]
		}
	}
	return period{accounts: accounts, causes: top(added, tallySize, causeName), inexact: accountsInexact || len(added) > tallySize}
}

func causeName(c metrics.Cause) string { return fmt.Sprint(c) }
