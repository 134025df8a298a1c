// Package clocks gives a replica a time that no one clock can make jump.
//
// A replica sees up to three clocks: its machine's, Redis's and PostgreSQL's. It keeps its
// own time by what has elapsed, and sets that only to what two of them agree on. Take a
// replica on 10 January, whose database shows 19 February for four seconds:
//
//	machine     Redis       database     the replica's time
//	10 January  10 January  10 January   10 January
//	10 January  10 January  19 February  10 January: two agree
//	10 January  none        19 February  10 January: none agree, so it runs on
//
// Redis and the database still date what they store, so that all replicas share one time. But each gets
// the replica's time with every call. If the two are far apart, the database takes that, and Redis does nothing.
package clocks

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
)

const (
	// largestStep is the most that the time moves as soon as two clocks agree, as after a virtual
	// machine was paused. A larger step must last, since those two may be one machine's.
	largestStep = time.Hour
	// Probation is how long a step must last if it is larger than that, or if there is only one clock.
	Probation = 5 * time.Minute
)

// Source names a clock.
type Source string

// The clocks. SQLite has none of its own.
const (
	Machine  Source = "machine"
	Redis    Source = "Redis"
	Database Source = "database"
)

// Options configure an [Agreed].
type Options struct {
	// Machine is the machine's clock, and Elapsed one that never jumps. Leave both nil, except in tests.
	Machine clock.Clock
	Elapsed func() time.Duration
	Log     *slog.Logger
}

// Agreed is a replica's time. It is safe for concurrent use.
type Agreed struct {
	options Options
	// origin is the time at which Elapsed was 0, in nanoseconds since the Unix epoch.
	origin atomic.Int64
	// isConfirmed is set once two clocks have agreed.
	isConfirmed atomic.Bool

	mu sync.Mutex
	// origins has the origin that each clock's latest reading implies.
	origins map[Source]time.Duration
	// isOff says which of them are far from the replica's time.
	isOff map[Source]bool
	// step is one that has yet to last, or nil.
	step *step
}

type step struct{ origin, seenAt time.Duration }

// New returns a time that begins as the machine's.
func New(options Options) *Agreed {
	if options.Elapsed == nil {
		start := time.Now()
		options.Elapsed = func() time.Duration { return time.Since(start) }
	}
	a := &Agreed{options: options, origins: map[Source]time.Duration{}, isOff: map[Source]bool{}}
	a.origin.Store(int64(a.originOf(options.Machine.Now())))
	return a
}

// Now returns the replica's time. It is a [clock.Clock].
func (a *Agreed) Now() time.Time {
	return time.Unix(0, a.origin.Load()+int64(a.options.Elapsed()))
}

// Confirmed is like Now, but returns the zero time until two clocks have agreed.
func (a *Agreed) Confirmed() time.Time {
	if !a.isConfirmed.Load() {
		return time.Time{}
	}
	return a.Now()
}

// AnyIsOff reports whether any clock is far from the replica's time.
func (a *Agreed) AnyIsOff() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(a.isOff)), true)
}

// Run reads the machine's clock each second, until ctx ends.
func (a *Agreed) Run(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			a.Report(Machine, a.options.Machine.Now())
		}
	}
}

// Report takes the time that a clock has just shown.
func (a *Agreed) Report(source Source, shown time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.origins[source] = a.originOf(shown)
	a.origins[Machine] = a.originOf(a.options.Machine.Now())

	majority, hasMajority := a.majority()
	switch {
	case hasMajority && !a.isConfirmed.Load():
		a.origin.Store(int64(majority))
		a.isConfirmed.Store(true)
	case hasMajority:
		a.stepTo(majority, largestStep)
	case len(a.origins) == 1:
		a.stepTo(a.origins[Machine], clock.Tolerance)
	case !a.isConfirmed.Load():
		// The earliest does least harm, since a period that closes late can still be right.
		a.origin.Store(int64(slices.Min(slices.Collect(maps.Values(a.origins)))))
	default:
		a.step = nil
	}
	a.logChanges()
}

func (a *Agreed) originOf(shown time.Time) time.Duration {
	return time.Duration(shown.UnixNano()) - a.options.Elapsed()
}

func isNear(a, b time.Duration) bool { return (a - b).Abs() <= clock.Tolerance }

// majority returns the origin of a clock that another agrees with. The machine's
// comes first, since it is read with no delay.
func (a *Agreed) majority() (origin time.Duration, found bool) {
	for _, pair := range [][2]Source{{Machine, Redis}, {Machine, Database}, {Redis, Database}} {
		first, hasFirst := a.origins[pair[0]]
		second, hasSecond := a.origins[pair[1]]
		if hasFirst && hasSecond && isNear(first, second) {
			return first, true
		}
	}
	return 0, false
}

// stepTo moves the time: at once if the step is small enough, and otherwise when it has lasted.
func (a *Agreed) stepTo(origin, mostAtOnce time.Duration) {
	elapsed := a.options.Elapsed()
	if a.step == nil || !isNear(a.step.origin, origin) {
		a.step = &step{origin, elapsed}
	}
	isSmall := (origin - time.Duration(a.origin.Load())).Abs() <= mostAtOnce
	if isSmall || elapsed-a.step.seenAt >= Probation {
		a.origin.Store(int64(origin))
		a.step = nil
	}
}

// logChanges logs each clock that has gone off or come back.
func (a *Agreed) logChanges() {
	own := time.Duration(a.origin.Load())
	for source, origin := range a.origins {
		isOff := !isNear(origin, own)
		switch {
		case isOff == a.isOff[source]:
		case isOff:
			a.options.Log.Error("a clock is off", "clock", source, "ahead", (origin - own).Round(time.Second))
		default:
			a.options.Log.Info("a clock agrees again", "clock", source)
		}
		a.isOff[source] = isOff
	}
}
