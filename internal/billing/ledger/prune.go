package ledger

import (
	"context"
	"fmt"

	"github.com/tollgate-rls/tollgate/internal/engine/receipt"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Retention says how long the ledger keeps usage.
type Retention struct {
	// HourlyDays is for how many days it is kept by hour.
	HourlyDays int
	// DailyMonths is for how many months it is kept by day and by period.
	DailyMonths int
}

// DefaultRetention has the hours of a whole period, and the days of two years with a month to compare.
var DefaultRetention = Retention{HourlyDays: 35, DailyMonths: 25}

// runRetention is how long the row of a run that has ended is kept. Until then, a batch
// that it sends again is known for a repeat.
const runRetention = 90 * day

// firstHour returns the start of the oldest hour that is kept at a time.
func (r Retention) firstHour(now ratelimit.Time) ratelimit.Time {
	return startOf(day, now) - ratelimit.Time(r.HourlyDays)*day
}

// firstDay returns the start of the oldest day that is kept at a time.
func (r Retention) firstDay(now ratelimit.Time) ratelimit.Time {
	return ratelimit.TimeOf(timeOf(startOf(day, now)).AddDate(0, -r.DailyMonths, 0))
}

// pruneIfDue prunes once a day in the fleet: on the replica whose roll-up began the day.
func (l *Ledger) pruneIfDue(ctx context.Context) error {
	if !l.pruneDue.Load() {
		return nil
	}
	err := l.Prune(ctx)
	l.pruneDue.Store(err != nil)
	return err
}

// Prune deletes the rows that are past their time.
func (l *Ledger) Prune(ctx context.Context) error {
	now, keep := l.now(), l.options.Retention
	// A count is kept for as long as a refund may come for it.
	lastRefundable := now - ratelimit.Time(receipt.MaxAge.Microseconds()) - day
	if err := l.notePruning(ctx, now, lastRefundable); err != nil {
		return err
	}
	if err := l.pruneSpans(ctx, hoursTable, keep.firstHour(now)); err != nil {
		return err
	}
	if err := l.pruneSpans(ctx, daysTable, keep.firstDay(now)); err != nil {
		return err
	}
	for _, statement := range []string{
		fmt.Sprintf("DELETE FROM tollgate_ledger_periods WHERE closed AND end_micros <= %d", keep.firstDay(now)),
		fmt.Sprintf("DELETE FROM tollgate_ledger_quotas WHERE expires_micros < %d", lastRefundable),
		fmt.Sprintf("DELETE FROM tollgate_ledger_runs WHERE NOT live AND through_micros < %d", now-runRetention),
	} {
		if err := l.execLong(ctx, statement); err != nil {
			return err
		}
	}
	return l.foldOldShares(ctx)
}

// pruneSpans deletes the hours or the days before a time, one to a transaction.
func (l *Ledger) pruneSpans(ctx context.Context, table *usageTable[spanRow], before ratelimit.Time) error {
	for {
		oldest := before
		if err := l.db.Scan(ctx, "SELECT start_micros FROM "+table.Name+" ORDER BY start_micros LIMIT 1", nil, &oldest); err != nil {
			return err
		}
		if oldest >= before {
			return nil
		}
		if err := l.execLong(ctx, fmt.Sprintf("DELETE FROM %s WHERE start_micros = %d", table.Name, oldest)); err != nil {
			return err
		}
	}
}

func (l *Ledger) execLong(ctx context.Context, statement string) error {
	return l.db.WriteLong(ctx, func(tx *database.Tx) error { return tx.Exec(ctx, statement) })
}
