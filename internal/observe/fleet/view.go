package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
)

const (
	// silentAfter is how long a replica may go without writing before it counts as silent.
	silentAfter = 5 * time.Second
	// countedFor is how long [StoreStatus.Replicas] may still count a replica that has ended.
	countedFor = 10 * time.Second
	// ratesLag is how long it takes until every replica has written a second's requests.
	ratesLag = 2 * publishInterval
)

// View is what all replicas did lately, and how each is doing.
type View struct {
	activity.Report
	Replicas     []Replica `json:"replicas" doc:"Those that ran in the last hour: the silent ones first, and the stopped ones last."`
	Versions     []string  `json:"versions" doc:"The versions of Tollgate among the running replicas."`
	RuleVersions []string  `json:"rule_versions" doc:"The versions of the rules among the running replicas."`
	Error        string    `json:"error,omitempty" doc:"Why the other replicas cannot be seen. The figures then have only what was read of them before."`
	Incomplete   bool      `json:"incomplete" doc:"Set if Redis lacks some figures of a replica in the span, so that the totals are too low."`
	Unlisted     int       `json:"unlisted" doc:"How many replicas use this Redis but share no figures, as those of an older version do."`
}

// Replica is one replica, from its start to its end. Its health is as of SeenAt.
type Replica struct {
	ID string `json:"id" doc:"New each time that a replica starts."`
	Health
	Presence  Presence  `json:"presence" enum:"running,silent,stopped,unknown" doc:"A silent one was killed, or cannot reach Redis. It is unknown while the answering replica cannot."`
	SeenAt    time.Time `json:"seen_at"`
	Answering bool      `json:"answering" doc:"Set for the replica that gave this answer."`
}

// Presence is whether a replica is there.
type Presence string

// The presences.
const (
	Running Presence = "running"
	// Silent replicas have stopped writing, and did not say that they would.
	Silent Presence = "silent"
	// Stopped replicas were shut down.
	Stopped Presence = "stopped"
	// Unknown replicas had not stopped when Redis could last be read.
	Unknown Presence = "unknown"
)

// listOrder is the order of a view's replicas.
var listOrder = []Presence{Silent, Running, Unknown, Stopped}

// View sums up the fleet's last span, of at most [activity.Memory]. All its times are by this replica's clock.
func (m *Member) View(ctx context.Context, length time.Duration) View {
	m.reader.mu.Lock()
	defer m.reader.mu.Unlock()
	clockAhead := m.writer.clockAhead.Load()
	since := m.options.Clock.Now().Add(-length-activity.Margin).Unix() - clockAhead
	readErr := m.read(ctx, since)

	now := m.options.Clock.Now()
	own := Replica{ID: m.id, Health: m.options.Health(), Presence: Running, SeenAt: now.UTC(), Answering: true}
	view := View{Replicas: []Replica{own}}
	span := activity.Span{Length: length, Now: now, Started: own.StartedAt}
	periods := m.ownPeriods(since + clockAhead)
	for id, p := range m.reader.peers {
		replica := p.describe(id, now, clockAhead, readErr == nil)
		view.Replicas = append(view.Replicas, replica)
		theirs, complete := p.periodsSince(since, clockAhead)
		periods = append(periods, theirs...)
		view.Incomplete = view.Incomplete || !complete
		span.Lag = ratesLag
		if replica.StartedAt.Before(span.Started) {
			span.Started = replica.StartedAt
		}
	}
	view.Report = activity.Sum(periods, span)

	slices.SortFunc(view.Replicas, compareReplicas)
	view.Versions = distinctAmongRunning(view.Replicas, func(r Replica) string { return r.Version })
	view.RuleVersions = distinctAmongRunning(view.Replicas, func(r Replica) string { return r.Rules.Version })
	if readErr != nil {
		view.Error = readErr.Error()
	} else {
		view.Unlisted = max(0, own.Store.Replicas-countSeenAfter(view.Replicas, now.Add(-countedFor)))
	}
	return view
}

// ownPeriods returns this replica's periods that ended after a Unix time. They are trimmed
// as the others get them, so that all replicas give the same answer.
func (m *Member) ownPeriods(since int64) (periods []activity.Period) {
	history := m.options.Activity.History()
	for _, period := range append(history.Closed, history.Open) {
		if period.End > since {
			periods = append(periods, period.Trimmed(sharedListLength))
		}
	}
	return periods
}

// periodsSince returns the periods that ended after a Unix time by Redis's clock, and whether
// none is missing. It dates them by a clock that is clockAhead seconds ahead of Redis's.
func (p *peer) periodsSince(since, clockAhead int64) (periods []activity.Period, complete bool) {
	shift := clockAhead - p.ClockAhead
	numbers := p.numbersSince(since)
	for _, number := range numbers {
		if period, known := p.periods[number]; known {
			periods = append(periods, period.Shifted(shift))
		}
	}
	return append(periods, p.Open.Shifted(shift)), len(periods) == len(numbers)
}

// describe returns the peer as a view lists it, by a clock that is clockAhead seconds ahead of Redis's.
func (p *peer) describe(id string, now time.Time, clockAhead int64, wasJustRead bool) Replica {
	replica := Replica{ID: id, Health: p.Health, Presence: Running}
	replica.SeenAt = time.UnixMicro(p.WrittenAt).Add(time.Duration(clockAhead) * time.Second).UTC()
	replica.StartedAt = replica.StartedAt.Add(time.Duration(clockAhead-p.ClockAhead) * time.Second)
	switch {
	case p.Stopped:
		replica.Presence = Stopped
	case !wasJustRead:
		replica.Presence = Unknown
	case now.Sub(replica.SeenAt) > silentAfter:
		replica.Presence = Silent
	}
	return replica
}

// compareReplicas orders by presence. Replicas that have ended go by when, the latest first, and the others by name.
func compareReplicas(a, b Replica) int {
	if a.Presence != b.Presence {
		return cmp.Compare(slices.Index(listOrder, a.Presence), slices.Index(listOrder, b.Presence))
	}
	if a.Presence == Stopped || a.Presence == Silent {
		return b.SeenAt.Compare(a.SeenAt)
	}
	return cmp.Or(cmp.Compare(a.Replica, b.Replica), cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID))
}

func distinctAmongRunning(replicas []Replica, valueOf func(Replica) string) (values []string) {
	for _, replica := range replicas {
		if replica.Presence == Running {
			values = append(values, valueOf(replica))
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func countSeenAfter(replicas []Replica, after time.Time) (count int) {
	for _, replica := range replicas {
		if replica.SeenAt.After(after) {
			count++
		}
	}
	return count
}
