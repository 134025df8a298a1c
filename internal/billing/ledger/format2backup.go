package ledger

import (
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file opens the two tables that only a backup of format 2 has. It does to their
// rows what the second migration does to those in a database.

var (
	format2Counts = database.Table{
		Name: "tollgate_ledger_counts", Key: []string{"domain", "account", "usage_key", "start_micros"},
		Values: []string{
			"scope", "until_micros", "expires_micros", "window_unit", "window_count", "start_day", "added", "returned", "reset_micros",
			"included", "from_credit", "overage", "latest_micros", "paid", "size", "granted", "notified",
		},
	}
	format2Credit = database.Table{
		Name: "tollgate_ledger_credit", Key: []string{"domain", "account", "scope"},
		Values: []string{"spent", "notified_granted", "version"},
	}
)

// inFormat3 returns the checked rows of a table as the rows of the table that has taken its place, if one has.
func inFormat3(table database.Table, rows [][]any) (database.Table, [][]any) {
	var converted [][]any
	switch table.Name {
	case format2Counts.Name:
		for _, cells := range rows {
			converted = append(converted, format2Row{table, cells}.withCount().countRows(0)...)
		}
		return quotasTable, converted
	case format2Credit.Name:
		for _, cells := range rows {
			converted = append(converted, format2Row{table, cells}.withCredit().creditRows(0)...)
		}
		return creditTable, converted
	}
	return table, rows
}

// format2Row is a checked row of one of those tables.
type format2Row struct {
	table database.Table
	cells []any
}

func cellOf[T string | int64](r format2Row, column string) T {
	cell, _ := r.cells[slices.Index(slices.Concat(r.table.Key, r.table.Values), column)].(T)
	return cell
}

func (r format2Row) text(column string) string  { return cellOf[string](r, column) }
func (r format2Row) number(column string) int64 { return cellOf[int64](r, column) }

func (r format2Row) counter(column string) ratelimit.Counter {
	return ratelimit.Counter{Added: min(max(r.number(column), 0), ratelimit.MaxCount)}
}

func (r format2Row) account() *account {
	return &account{accountID: accountID{r.text("domain"), r.text("account")}}
}

// withCount returns the account of a row of format2Counts, with that count.
func (r format2Row) withCount() *account {
	window := ratelimit.Window{Unit: ratelimit.Unit(r.number("window_unit")), Count: uint32(r.number("window_count"))}
	_, afterTag, _ := strings.Cut(r.text("usage_key"), "}@")
	keyID, _, _ := strings.Cut(afterTag, ".")

	c := &count{quotaID: quotaID{r.text("scope"), keyID, ratelimit.KindOf(window)}, notified: r.text("notified"), changed: true}
	c.Start, c.Until = ratelimit.Time(r.number("start_micros")), ratelimit.Time(r.number("until_micros"))
	c.Epoch = r.number("reset_micros")
	c.Included, c.Credit, c.Overage = r.counter("included"), r.counter("from_credit"), r.counter("overage")
	c.maxOverage = c.Overage.Added // what was billed stays billed

	a := r.account()
	a.counts = []*count{c}
	return a
}

// withCredit returns the account of a row of format2Credit, with that credit.
func (r format2Row) withCredit() *account {
	a := r.account()
	*a.creditIn(r.text("scope")) = credit{spent: r.counter("spent"), notifiedGranted: r.number("notified_granted"), changed: true}
	return a
}
