package server

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/billing/spool"
	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// LedgerSettings say how long the ledger keeps usage.
type LedgerSettings ledger.Retention

func (s *LedgerSettings) addFlags(flags *pflag.FlagSet) {
	flags.IntVar(&s.HourlyDays, "ledger-hourly-days", ledger.DefaultRetention.HourlyDays, "for how many `days` the ledger keeps usage by hour")
	flags.IntVar(&s.DailyMonths, "ledger-daily-months", ledger.DefaultRetention.DailyMonths,
		"for how many `months` the ledger keeps usage by day and by billing period")
}

func (s *LedgerSettings) check(origins settings.Origins) error {
	const mostDays, leastMonths, mostMonths = 3660, 3, 1200
	switch {
	case s.HourlyDays < 1 || s.HourlyDays > mostDays:
		return origins.Blame("ledger-hourly-days", errors.New("it must be from 1 to 3660"))
	case s.DailyMonths < leastMonths || s.DailyMonths > mostMonths:
		return origins.Blame("ledger-daily-months", errors.New("it must be from 3 to 1200, so that the previous period is always kept"))
	}
	return nil
}

// spoolsOf returns where the replica can leave its last totals. Redis comes first, since a container's disk ends with it.
func spoolsOf(store *usageStore, stateDir StateDir) (spools []ledger.Spool) {
	if store.redis != nil {
		spools = append(spools, spool.Redis{Client: store.redis, KeyPrefix: store.keyPrefix})
	}
	if folder := stateDir.File("spool"); folder != "" {
		spools = append(spools, spool.Folder(folder))
	}
	return spools
}

// newLedger returns the replica's part in the ledger, with its metrics. The accounts' loader opens and runs it.
func newLedger(options ledger.Options, counts *metrics.Metrics) *ledger.Ledger {
	l := ledger.New(options)
	counts.Gauge("ledger_pending", "Totals that wait in memory for the database.", func() float64 { return float64(l.Status().Pending) })
	counts.Gauge("ledger_lag_seconds", "Age of the oldest usage that may not be booked yet.", func() float64 { return l.Status().Lag.Seconds() })
	counts.Gauge("ledger_unreadable_batches", "Batches of usage that cannot be read, and are set aside.",
		func() float64 { return float64(l.Status().Unreadable) })
	counts.Counter("ledger_dropped_total", "Requests and reports that the ledger misses, because its memory was full.",
		func() uint64 { return l.Status().Dropped })
	counts.Counter("ledger_restored_total", "Charges whose floor brought back usage that the store had lost.",
		func() uint64 { return l.Status().Raised })
	return l
}
