package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

var quotasTable = database.Table{
	Name: "tollgate_ledger_quotas", Key: []string{"domain", "account", "scope", "key_id", "kind", "start_micros"},
	Values: slices.Concat(
		[]string{"until_micros", "expires_micros", "epoch_micros"},
		counterColumns("included"), counterColumns("credit"), counterColumns("overage"),
		[]string{"max_overage", "notified", "version"},
	),
}

// counterColumns, counterFields and counterValues have the numbers of a counter in the same order.
func counterColumns(step string) []string {
	return []string{step + "_added", step + "_returned", step + "_added_apart", step + "_returned_apart"}
}

func counterFields(c *ratelimit.Counter) []any {
	return []any{&c.Added, &c.Returned, &c.AddedApart, &c.ReturnedApart}
}

func counterValues(c ratelimit.Counter) []any {
	return []any{c.Added, c.Returned, c.AddedApart, c.ReturnedApart}
}

// quotaID tells an account's quotas apart. keyID is "" unless the quota is a key's own.
type quotaID struct {
	scope, keyID string
	kind         uint32
}

// idIn returns the id of the item's quota, given the key of its total.
func (q *quotaTotal) idIn(key totalKey) quotaID {
	id := quotaID{scope: key.Scope, kind: q.kind}
	if q.ofKey {
		id.keyID = key.KeyID
	}
	return id
}

// count is the ledger's record of one quota in one window. The credit spent has a row of its own.
type count struct {
	quotaID
	ratelimit.Counts
	// maxOverage is the highest cap that has applied in the window.
	maxOverage int64
	// notified has a line for each quota.reached that was made in this epoch.
	notified string

	changed bool
	// ranOutSizes has the size of each limit that has refused a request in the totals being booked.
	ranOutSizes []int64
}

// billed returns the credit and the overage to bill for the window. Replicas that decide apart can
// together pass the cap, and what is beyond it counts as included. The credit is negative if
// the ledger has a refund and lacks its cost, since the balance gains by that too.
func (c *count) billed() (fromCredit, overage int64) {
	return c.Credit.Sum(), min(c.Overage.Net(), c.maxOverage)
}

// expires returns a time from which no window has this count. A moved billing day extends a window, and
// one that is moved again in that extension does so once more. A cost in the meantime brings a later Until,
// and so does [booking.prolongCounts].
func (c *count) expires() ratelimit.Time {
	if months := ratelimit.MonthsOf(c.kind); months > 0 {
		return c.Until + 2*ratelimit.Time(months)*31*day
	}
	return c.Until
}

// usedOf returns how much of a quota the count has used, given the quota's charge. A reset or
// an upgrade makes room in the quota again, whatever was paid for before.
func (c *count) usedOf(charge *ratelimit.Charge) int64 {
	used := c.Net()
	hasGoneOn := charge.Quota.IsPaid() && used.Included >= charge.Quota.Size
	if charge.Quota.Beside || hasGoneOn {
		return used.Total()
	}
	return used.Included
}

// endOf returns when a count ends, under the window that its quota has now.
func (c *count) endOf(window ratelimit.Window) ratelimit.Time {
	_, end := ratelimit.WindowAt(window, c.Until-1)
	return end
}

// findCount returns the count of a quota whose window overlaps a span, or nil.
func (a *account) findCount(id quotaID, span ratelimit.Span) *count {
	var found *count
	for _, c := range a.counts {
		overlaps := c.quotaID == id && !c.EndsBefore(span) && !span.EndsBefore(c.Span)
		if overlaps && (found == nil || c.Start == span.Start) {
			found = c
		}
	}
	return found
}

// countFor is findCount, but begins a count if there is none.
func (a *account) countFor(id quotaID, span ratelimit.Span) *count {
	c := a.findCount(id, span)
	if c == nil {
		c = &count{quotaID: id, Counts: ratelimit.Counts{Span: span}}
		a.counts = append(a.counts, c)
	}
	return c
}

// quotaIDOf returns the id of the quota that is one of a match's limits.
func quotaIDOf(match *descriptors.Match, l *descriptors.Limit) quotaID {
	owner := match.QuotaOwner("", l)
	return quotaID{owner.Scope, owner.KeyID, ratelimit.KindOf(l.Window)}
}

// scanCount reads a row of quotasTable. Its first columns go to the given pointers.
func scanCount(row *sql.Rows, first ...any) (*count, error) {
	c := &count{}
	var expires, version int64
	return c, row.Scan(slices.Concat(
		first, []any{&c.scope, &c.keyID, &c.kind, &c.Start, &c.Until, &expires, &c.Epoch},
		counterFields(&c.Included), counterFields(&c.Credit), counterFields(&c.Overage),
		[]any{&c.maxOverage, &c.notified, &version},
	)...)
}

// readCounts reads the counts that a window may have at a time, or later.
func (p *page) readCounts(ctx context.Context, s *database.Session, since ratelimit.Time) error {
	return p.query(ctx, s, quotasTable, fmt.Sprintf("AND expires_micros > %d", since), func(row *sql.Rows) error {
		var name string
		c, err := scanCount(row, &name)
		if err == nil {
			p.byName[name].counts = append(p.byName[name].counts, c)
		}
		return err
	})
}

func (a *account) countRows(version int64) (rows [][]any) {
	for _, c := range a.counts {
		if !c.changed {
			continue
		}
		rows = append(rows, slices.Concat(
			[]any{a.domain, a.name, c.scope, c.keyID, int64(c.kind), int64(c.Start), int64(c.Until), int64(c.expires()), c.Epoch},
			counterValues(c.Included), counterValues(c.Credit), counterValues(c.Overage),
			[]any{c.maxOverage, c.notified, version},
		))
	}
	return rows
}
