package clocks_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/clocks"
)

const day = 24 * time.Hour

// ahead says how far each clock that exists is ahead of the true time.
type ahead map[clocks.Source]time.Duration

// reading has every clock read, a while after the reading before. want is how far the replica's time is then ahead.
type reading struct {
	after  time.Duration
	clocks ahead
	want   time.Duration
}

func TestTheTimeThatAReplicaGoesBy(t *testing.T) {
	const machine, redis, database = clocks.Machine, clocks.Redis, clocks.Database
	allRight := reading{clocks: ahead{redis: 0, database: 0}}
	for name, readings := range map[string][]reading{
		"the database jumps":   {allRight, {time.Second, ahead{database: 40 * day}, 0}, {day, ahead{database: 40 * day}, 0}},
		"Redis jumps":          {allRight, {time.Second, ahead{redis: 1000 * day}, 0}, {day, ahead{redis: -1000 * day}, 0}},
		"the machine jumps":    {allRight, {time.Second, ahead{machine: 40 * day}, 0}, {day, ahead{machine: 40 * day}, 0}},
		"one of two jumps":     {{clocks: ahead{database: 0}}, {time.Second, ahead{database: 40 * day}, 0}, {day, ahead{machine: -day, database: 0}, 0}},
		"the machine is tuned": {allRight, {time.Second, ahead{machine: time.Second}, time.Second}},

		"the machine is wrong from the start":         {{clocks: ahead{machine: -40 * day, redis: 0, database: 0}}},
		"Redis is wrong from the start":               {{clocks: ahead{redis: 40 * day, database: 0}}},
		"of two that never agreed, the earlier holds": {{clocks: ahead{database: 40 * day}}, {time.Second, ahead{machine: day, database: 0}, 0}},
		"also if the other is Redis's":                {{clocks: ahead{redis: day}}},

		"the machine was paused": {allRight, {time.Second, ahead{machine: time.Hour, redis: time.Hour}, time.Hour}},
		"all are one machine's": {
			allRight, {time.Second, ahead{machine: 40 * day, redis: 40 * day, database: 40 * day}, 0},
			{4 * time.Second, ahead{machine: 40 * day}, 0}, allRight,
		},
		"a large step lasts": {
			allRight, {time.Second, ahead{machine: day, redis: day}, 0},
			{clocks.Probation - 1, ahead{machine: day}, 0}, {1, ahead{machine: day}, day},
		},
		"the only clock jumps twice, and the second step lasts": {
			{}, {time.Second, ahead{machine: time.Hour}, 0}, {after: 4 * time.Second},
			{clocks.Probation, ahead{machine: time.Hour}, 0}, {clocks.Probation, ahead{machine: time.Hour}, time.Hour},
		},
	} {
		t.Run(name, func(t *testing.T) {
			start := time.Date(2028, time.January, 10, 0, 0, 0, 0, time.UTC)
			var elapsed time.Duration
			var log strings.Builder
			now := readings[0].clocks
			shown := func(source clocks.Source) time.Time { return start.Add(elapsed + now[source]) }
			agreed := clocks.New(clocks.Options{
				Machine: func() time.Time { return shown(machine) },
				Elapsed: func() time.Duration { return elapsed },
				Log:     slog.New(slog.NewTextHandler(&log, nil)),
			})

			for i, r := range readings {
				elapsed, now = elapsed+r.after, r.clocks
				for _, source := range []clocks.Source{machine, redis, database} {
					if _, isRead := now[source]; isRead || source == machine {
						agreed.Report(source, shown(source))
					}
				}
				if got := agreed.Now().Sub(start.Add(elapsed)); got != r.want {
					t.Fatalf("at reading %d the time is %v ahead, want %v", i, got, r.want)
				}
				for source, by := range now {
					isOff := (by - r.want).Abs() > time.Minute
					if isOff && (!agreed.AnyIsOff() || !strings.Contains(log.String(), "is off\" clock="+string(source))) {
						t.Errorf("at reading %d nothing tells that the clock of %s is off:\n%s", i, source, &log)
					}
				}
			}
		})
	}
}
