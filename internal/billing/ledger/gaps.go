package ledger

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// A gap is the time before which rows are missing on purpose: they were pruned, or a backup
// lacked them. It lets [Ledger.Verify] tell those from rows that were lost.

// gapName says which rows a gap is in. It is stored.
type gapName string

const (
	hoursGap gapName = "hours"
	// daysGap is for days whose periods are there, as after a backup with no history.
	daysGap gapName = "days"
	// periodsGap is for periods, together with their days.
	periodsGap gapName = "periods"
	// countsGap is for the counts of quotas that have billed credit or overage.
	countsGap gapName = "counts"
)

type gapRow struct {
	Name   gapName        `db:"name"`
	Before ratelimit.Time `db:"before_micros"`
}

var gapsTable = database.Table[gapRow]{Name: "tollgate_ledger_gaps", Key: []string{"name"}, OnlyRaises: "before_micros"}

// notePruning stores the gaps that pruning is about to make: those of the retention at a time,
// and that of the counts which have expired before another. With nothing to prune there is none.
func (l *Ledger) notePruning(ctx context.Context, now, expiredBefore ratelimit.Time) error {
	const query = `
		SELECT 'hours' AS name, CAST($1 AS BIGINT) AS before_micros WHERE EXISTS (SELECT 1 FROM tollgate_ledger_hours WHERE start_micros < $1)
		UNION ALL
		SELECT 'periods', CAST($2 AS BIGINT) WHERE EXISTS (SELECT 1 FROM tollgate_ledger_periods WHERE start_micros <= $2)
		UNION ALL
		SELECT 'counts', max(until_micros) FROM tollgate_ledger_quotas WHERE expires_micros < $3
			AND credit_added + credit_returned + credit_added_apart + credit_returned_apart + overage_added + overage_added_apart > 0
		HAVING count(*) > 0`
	keep := l.options.Retention
	return l.db.WriteLong(ctx, func(tx *database.Tx) error {
		rows, err := database.All[gapRow](ctx, &tx.Session, query, int64(keep.firstHour(now)), int64(keep.firstDay(now)), int64(expiredBefore))
		if err != nil {
			return err
		}
		return database.Upsert(ctx, tx, gapsTable, rows)
	})
}

// gaps has the time of each gap.
type gaps map[gapName]ratelimit.Time

// readGaps returns the stored gaps. They reach at least as far as the retention does, since
// a backup of format 2 does not say what had been pruned.
func (l *Ledger) readGaps(ctx context.Context, s *database.Session) (gaps, error) {
	now, keep := l.now(), l.options.Retention
	all := gaps{hoursGap: keep.firstHour(now), periodsGap: keep.firstDay(now)}
	err := database.Each(ctx, s, gapsTable.Select(), nil, func(row *gapRow) error {
		all[row.Name] = max(all[row.Name], row.Before)
		return nil
	})
	return all, err
}
