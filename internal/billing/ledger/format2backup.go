package ledger

import (
	"context"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file opens the two tables that only a backup of format 2 has. It does to their
// rows what the second migration does to those in a database.

var format2Tables = []backupTable{
	inBackups(database.Table[format2Count]{Name: "tollgate_ledger_counts"}, addFormat2Counts),
	inBackups(database.Table[format2Credit]{Name: "tollgate_ledger_credit"}, addFormat2Credit),
}

type format2Count struct {
	accountID
	UsageKey    string         `db:"usage_key"`
	Start       ratelimit.Time `db:"start_micros"`
	Scope       string         `db:"scope"`
	Until       ratelimit.Time `db:"until_micros"`
	Expires     int64          `db:"expires_micros"`
	WindowUnit  ratelimit.Unit `db:"window_unit"`
	WindowCount uint32         `db:"window_count"`
	StartDay    int64          `db:"start_day"`
	Added       int64          `db:"added"`
	Returned    int64          `db:"returned"`
	Reset       int64          `db:"reset_micros"`
	Included    int64          `db:"included"`
	FromCredit  int64          `db:"from_credit"`
	Overage     int64          `db:"overage"`
	Latest      int64          `db:"latest_micros"`
	Paid        bool           `db:"paid"`
	Size        int64          `db:"size"`
	Granted     int64          `db:"granted"`
	Notified    string         `db:"notified"`
}

type format2Credit struct {
	accountID
	Scope           string `db:"scope"`
	Spent           int64  `db:"spent"`
	NotifiedGranted int64  `db:"notified_granted"`
	Version         int64  `db:"version"`
}

func counterOf(amount int64) ratelimit.Counter {
	return ratelimit.Counter{Added: min(max(amount, 0), ratelimit.MaxCount)}
}

func addFormat2Counts(ctx context.Context, b *booking, older []format2Count) error {
	var rows []quotaRow
	for _, r := range older {
		_, afterTag, _ := strings.Cut(r.UsageKey, "}@")
		keyID, _, _ := strings.Cut(afterTag, ".")
		kind := ratelimit.KindOf(ratelimit.Window{Unit: r.WindowUnit, Count: r.WindowCount})

		c := count{quotaID: quotaID{r.Scope, keyID, kind}, notified: r.Notified}
		c.Start, c.Until, c.Epoch = r.Start, r.Until, r.Reset
		c.Included, c.Credit, c.Overage = counterOf(r.Included), counterOf(r.FromCredit), counterOf(r.Overage)
		c.maxOverage = c.Overage.Added // what was billed stays billed
		rows = append(rows, c.row(r.accountID, b.version()))
	}
	return addMissingCounts(ctx, b, rows)
}

func addFormat2Credit(ctx context.Context, b *booking, older []format2Credit) error {
	var rows []creditRow
	for _, r := range older {
		rows = append(rows, creditRow{
			accountID: r.accountID, Scope: r.Scope, Spent: creditColumns(counterOf(r.Spent)), NotifiedGranted: r.NotifiedGranted,
		})
	}
	return raiseCredit(ctx, b, rows)
}
