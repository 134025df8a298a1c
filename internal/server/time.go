package server

import (
	"log/slog"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/platform/clocks"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/clock"
)

// replicaTime is the time that all parts of a replica go by.
type replicaTime struct {
	now clock.Clock
	// agreed is nil if the program has given a clock of its own, which is then the database's too.
	agreed *clocks.Agreed
}

// startTime follows the given clock or, if that is nil, what the clocks agree on.
func startTime(given clock.Clock, tasks *tasks, log *slog.Logger) replicaTime {
	if given != nil {
		return replicaTime{now: given}
	}
	agreed := clocks.New(clocks.Options{Log: log})
	tasks.start(agreed.Run)
	return replicaTime{now: agreed.Now, agreed: agreed}
}

func (t replicaTime) addMetric(counts *metrics.Metrics) {
	counts.Flag("clock_off", "1 while the clock of the machine, Redis or the database is over a minute off.", func() bool {
		return t.agreed != nil && t.agreed.AnyIsOff()
	})
}

// reporter returns the function that takes a clock's readings.
func (t replicaTime) reporter(source clocks.Source) func(time.Time) {
	if t.agreed == nil {
		return nil
	}
	return func(shown time.Time) { t.agreed.Report(source, shown) }
}

// expectedOfRedis returns the time that Redis's clock is checked against.
func (t replicaTime) expectedOfRedis() clock.Clock {
	if t.agreed == nil {
		return nil
	}
	return t.agreed.Confirmed
}

// databaseOptions returns those for a URL, with the clocks.
func (t replicaTime) databaseOptions(url string, log *slog.Logger) database.Options {
	if t.agreed == nil {
		return database.Options{URL: url, Log: log, Clock: t.now}
	}
	return database.Options{URL: url, Log: log, Expected: t.now}
}
