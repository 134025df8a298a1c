// Package activity remembers a replica's last hour, in bounded memory: how many
// requests it allowed and refused, who was refused most, and by which rules.
//
// A [Recorder] cuts the hour into periods of ten seconds. [Sum] makes a report of
// any periods, so it serves one replica and a whole fleet alike.
package activity

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/pkg/clock"
)

const (
	// Memory is the longest span of a report.
	Memory = time.Hour
	// Margin is how far before its span a report may need periods, for its first rates.
	Margin = time.Minute

	// periodSeconds is how finely refusals are kept. Requests are kept by the second.
	periodSeconds = 10
	keptSeconds   = int64((Memory + Margin) / time.Second)
	maxPeriods    = int(keptSeconds/periodSeconds) + 1
)

// Recorder keeps the last hour. It counts refusals itself, from the engine's events.
// It reads the totals from the metrics once a second, so that it adds no work to an
// admitted request.
type Recorder struct {
	metrics *metrics.Metrics
	clock   clock.Clock
	started time.Time

	// talliesMu guards the refusals of the open period. They have a lock of their
	// own, so that a report holds up no decision.
	talliesMu                  sync.Mutex
	accounts, addresses, rules *tally

	mu sync.Mutex
	// closed are the periods that have ended, oldest first. Those with no requests are left out.
	closed []Period
	// dropped is how many periods have left the front of closed.
	dropped int
	// openedAt is the Unix time at which the open period began, and seconds are its seconds so far.
	openedAt int64
	seconds  []Second
	// requestsAtTick are the metrics' counts at the latest tick.
	requestsAtTick metrics.Requests
}

// History is all that a recorder has at one moment. It must not be changed.
type History struct {
	// Closed are the periods that have ended, oldest first. They are numbered
	// from First, and a period keeps its number.
	Closed []Period
	First  int
	// Open is the time since.
	Open Period
}

// New returns a recorder that starts at the clock's time. A nil clock is the machine's.
func New(m *metrics.Metrics, now clock.Clock) *Recorder {
	started := now.Now()
	return &Recorder{
		metrics: m, clock: now, started: started,
		accounts: newTally(), addresses: newTally(), rules: newTally(),
		openedAt: started.Unix(), requestsAtTick: m.Requests(),
	}
}

// Run calls Tick as each second of the machine's clock ends, until ctx does.
// The seconds of all replicas then line up.
func (r *Recorder) Run(ctx context.Context) {
	for {
		nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
		select {
		case <-time.After(time.Until(nextSecond)):
			r.Tick()
		case <-ctx.Done():
			return
		}
	}
}

// Tick ends a second, and at each multiple of ten seconds the open period too.
func (r *Recorder) Tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, requests := r.clock.Now().Unix(), r.metrics.Requests()
	r.seconds = appendSecond(r.seconds, now, requests.Minus(r.requestsAtTick))
	r.requestsAtTick = requests
	if now/periodSeconds == r.openedAt/periodSeconds {
		return
	}

	period := r.readTallies(true)
	period.End, period.Seconds = now, r.seconds
	if !period.isEmpty() {
		r.closed = append(r.closed, period)
	}
	r.openedAt, r.seconds = now, nil
	r.dropOldPeriods(now)
}

// dropOldPeriods drops what no report reaches. That includes periods which lie
// in the future, because the clock was set back.
func (r *Recorder) dropOldPeriods(now int64) {
	for len(r.closed) > 0 {
		age := now - r.closed[0].End
		isInReach := age >= 0 && age <= keptSeconds
		if isInReach && len(r.closed) <= maxPeriods {
			return
		}
		r.closed = r.closed[1:]
		r.dropped++
	}
}

// readTallies returns a period with the refusals so far. If reset is set, they are counted from zero again.
func (r *Recorder) readTallies(reset bool) Period {
	r.talliesMu.Lock()
	defer r.talliesMu.Unlock()
	period := Period{
		Accounts: r.accounts.entries(), Addresses: r.addresses.entries(), Rules: r.rules.entries(),
		Inexact: r.accounts.inexact || r.addresses.inexact || r.rules.inexact,
	}
	if reset {
		r.accounts.reset()
		r.addresses.reset()
		r.rules.reset()
	}
	return period
}

// History returns the periods so far, up to the latest request.
func (r *Recorder) History() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := r.readTallies(false)
	open.End = r.clock.Now().Unix() + 1
	open.Seconds = appendSecond(slices.Clone(r.seconds), open.End, r.metrics.Requests().Minus(r.requestsAtTick))
	// closed is only appended to, so this part of it can be read unlocked.
	return History{Closed: slices.Clip(r.closed), First: r.dropped, Open: open}
}

// Report sums up this replica's last span, of at most [Memory].
func (r *Recorder) Report(span time.Duration) Report {
	history := r.History()
	return Sum(append(history.Closed, history.Open), Span{Length: span, Now: r.clock.Now(), Started: r.started})
}
