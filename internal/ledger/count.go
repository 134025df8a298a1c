package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/database"
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var countsTable = database.Table{
	Name: "tollgate_ledger_counts", Key: []string{"domain", "account", "usage_key", "start_micros"},
	Values: []string{
		"scope", "until_micros", "expires_micros", "window_unit", "window_count", "start_day", "added", "returned", "reset_micros",
		"included", "from_credit", "overage", "latest_micros", "paid", "size", "granted", "notified",
	},
}

// count is the ledger's record of one quota's count, in one window.
type count struct {
	quota.Count
	scope  string
	window ratelimit.Window
	// added is what the store has been charged since the latest reset, and returned what it has given back.
	added, returned int64
	// resetAt is the store's time of that reset, or 0.
	resetAt ratelimit.Time
	// terms are those of the latest cost, which came at latestAt.
	terms    quota.Terms
	latestAt ratelimit.Time
	// notified has a line for each quota.reached that was made.
	notified string
	changed  bool
}

// floor returns the least that the store's count can be, but for refunds that are not booked yet.
func (c *count) floor() int64 { return c.added - c.returned }

// expires returns a time from which no window has this count, wherever the billing day is moved.
func (c *count) expires() ratelimit.Time {
	if c.window.StartDay == 0 {
		return c.Until
	}
	return c.Until + ratelimit.Time(c.window.Length().Microseconds())
}

// windowOf returns a count's window, from the billing day that the account has now.
func (a *account) windowOf(c *count) ratelimit.Window {
	window := c.window
	if window.StartDay != 0 && a.terms != nil {
		window.StartDay = max(1, a.terms.BillingDay)
		if formerEnd := a.terms.FormerPeriodEnd; !formerEnd.IsZero() {
			window.FormerEnd = ratelimit.TimeOf(formerEnd)
		}
	}
	return window
}

// endOf returns when a count's window ends.
func (a *account) endOf(c *count) ratelimit.Time {
	_, end := ratelimit.WindowAt(a.windowOf(c), c.Until-1)
	return end
}

// usedOf returns how much of a quota the count has used. A reset or an upgrade
// makes room in the quota again, whatever was paid for before.
func (c *count) usedOf(l *descriptors.Limit) int64 {
	if l.IsPaid() && c.Included < int64(l.Size) {
		return c.Included
	}
	return c.Total()
}

// findCount returns the count that a key has at a time, or nil.
func (a *account) findCount(key string, window ratelimit.Window, at ratelimit.Time) *count {
	for _, c := range slices.Backward(a.counts) {
		if c.Key == key && c.Holds(window, at) {
			return c
		}
	}
	return nil
}

// countAt is findCount, but begins a count as the store would if there is none.
func (a *account) countAt(key, scope string, window ratelimit.Window, at ratelimit.Time) *count {
	c := a.findCount(key, window, at)
	if c == nil {
		c = &count{Count: quota.Count{Key: key}, scope: scope}
		c.Start, c.Until = ratelimit.WindowAt(window, at)
		if at < window.FormerEnd {
			c.Until = window.FormerEnd
		}
		a.counts = append(a.counts, c)
		a.sortCounts()
	}
	c.window = window
	return c
}

func (a *account) sortCounts() {
	slices.SortFunc(a.counts, func(x, y *count) int { return cmp.Compare(x.Start, y.Start) })
}

// readCounts reads the counts that a window may have at a time, or later.
func (p *page) readCounts(ctx context.Context, s *database.Session, since ratelimit.Time) error {
	err := p.query(ctx, s, countsTable, fmt.Sprintf("AND expires_micros > %d", since), func(row *sql.Rows) error {
		var name string
		var expires int64
		c := &count{}
		err := row.Scan(&name, &c.Key, &c.Start, &c.scope, &c.Until, &expires, &c.window.Unit, &c.window.Count, &c.window.StartDay,
			&c.added, &c.returned, &c.resetAt, &c.Included, &c.FromCredit, &c.Overage,
			&c.latestAt, &c.terms.Paid, &c.terms.Size, &c.terms.Granted, &c.notified)
		if err == nil {
			p.byName[name].counts = append(p.byName[name].counts, c)
		}
		return err
	})
	for _, a := range p.accounts {
		a.sortCounts()
	}
	return err
}

func (a *account) countRows() (rows [][]any) {
	for _, c := range a.counts {
		if !c.changed {
			continue
		}
		rows = append(rows, []any{
			a.domain, a.name, c.Key, int64(c.Start), c.scope, int64(c.Until), int64(c.expires()),
			int64(c.window.Unit), int64(c.window.Count), int64(c.window.StartDay),
			c.added, c.returned, int64(c.resetAt), c.Included, c.FromCredit, c.Overage,
			int64(c.latestAt), c.terms.Paid, c.terms.Size, c.terms.Granted, c.notified,
		})
	}
	return rows
}
