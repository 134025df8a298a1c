package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Result is the answer to a query, which has yet to be read.
type Result struct {
	// Through is a time before which the rows have all usage of every live replica.
	Through time.Time

	ledger    *Ledger
	selection selection
	head      head
}

// Query checks a query, and returns its result. An account with no usage has no rows.
func (l *Ledger) Query(ctx context.Context, q Query) (*Result, error) {
	if err := l.needOpen(); err != nil {
		return nil, err
	}
	s, err := l.check(q, l.now())
	if err != nil {
		return nil, err
	}
	l.Refresh(ctx)
	h, err := l.readHead(ctx, &l.db.Session)
	if err != nil {
		return nil, l.readFailed(err)
	}
	return &Result{Through: timeOf(l.bookedThrough(h)), ledger: l, selection: s, head: h}, nil
}

// bookedThrough returns the latest time before which all usage is known to be booked.
func (l *Ledger) bookedThrough(h head) ratelimit.Time {
	if h.hasWork() {
		return max(h.Through, ratelimit.Time(l.booked.Load()))
	}
	return h.Written
}

// HasRows reports whether the ledger has any usage in a domain.
func (l *Ledger) HasRows(ctx context.Context, domain string) (bool, error) {
	if isName := accounts.CheckName("domain", domain) == nil; !isName {
		return false, nil
	}
	names, err := database.Column[string](ctx, &l.db.Session, "SELECT account FROM tollgate_ledger_periods WHERE domain = $1 LIMIT 1", domain)
	if err != nil {
		return false, l.readFailed(err)
	}
	return len(names) > 0, nil
}

// Each passes every row to a function: account by account, and then by time, scope and key.
// It reads some accounts at a time, and holds nothing in the database while the function runs.
func (r *Result) Each(ctx context.Context, each func(Row) error) error {
	for after := ""; ; {
		names, err := r.nextAccounts(ctx, after)
		if err != nil {
			return r.ledger.readFailed(err)
		}
		if len(names) == 0 {
			return nil
		}
		rows, err := r.readPage(ctx, r.ledger.newPage(r.selection.Domain, names))
		if err != nil {
			return r.ledger.readFailed(err)
		}
		for _, row := range r.ledger.withScopeNames(r.selection.Domain, rows) {
			if err := each(row); err != nil {
				return err
			}
		}
		after = names[len(names)-1]
	}
}

// withScopeNames gives rows the present names of their scopes, in place of the ids.
func (l *Ledger) withScopeNames(domain string, rows []Row) []Row {
	rules := l.options.Rules().Domain(domain)
	for i := range rows {
		rows[i].Scope = rules.ScopeName(rows[i].Scope)
	}
	return rows
}

// periodsEndAfter returns a time after which all periods end that the query needs.
func (r *Result) periodsEndAfter() ratelimit.Time {
	if r.selection.Period == "" {
		return r.selection.from
	}
	return r.head.Now - 2*longestPeriod
}

// nextAccounts returns the names of the next accounts that may have rows.
func (r *Result) nextAccounts(ctx context.Context, after string) ([]string, error) {
	s := &r.selection
	switch {
	case s.Account != "" && after == "":
		return []string{s.Account}, nil
	case s.Account != "":
		return nil, nil
	}
	most := accountsPerPage
	if !s.HasBilling() {
		most /= 10 // each may have thousands of rows
	}
	query := "SELECT DISTINCT account FROM tollgate_ledger_periods WHERE domain = $1 AND account > $2 AND end_micros > $3 ORDER BY account LIMIT $4"
	// A period's stored end is from before any move of the billing day.
	endsAfter := r.periodsEndAfter() - longestPeriod
	return database.Column[string](ctx, &r.ledger.db.Session, query, s.Domain, after, int64(endsAfter), most)
}

// readPage returns the rows of a page's accounts.
func (r *Result) readPage(ctx context.Context, p *page) (rows []Row, _ error) {
	s := &r.ledger.db.Session
	if err := p.readPeriods(ctx, s, r.periodsEndAfter()-longestPeriod); err != nil {
		return nil, err
	}
	bounds := map[*account][]*period{}
	for _, a := range p.accounts {
		bounds[a] = r.selectPeriods(a)
	}
	if !r.selection.HasBilling() {
		return r.readSpans(ctx, s, p, bounds)
	}
	for _, a := range p.accounts {
		for _, period := range bounds[a] {
			rows = append(rows, a.rowsOf(period)...)
		}
	}
	return rows, nil
}

// rowsOf returns a row for each scope of one of the account's periods.
func (a *account) rowsOf(p *period) (rows []Row) {
	for _, u := range p.usage {
		rows = append(rows, Row{
			Account: a.Name, Scope: u.Scope, Start: timeOf(p.start), End: timeOf(p.end), Sums: u.Sums,
			Billing: &Billing{Tier: u.Tier, Included: u.included(), FromCredit: u.FromCredit, Overage: u.Overage, Closed: p.closed},
		})
	}
	return rows
}

// selectPeriods returns the periods of an account that the query is for. A query for
// other bounds gets them as one period, which has no usage.
func (r *Result) selectPeriods(a *account) []*period {
	s := &r.selection
	switch {
	case s.Period != "":
		selected := a.periodAt(r.head.Now, r.head.closedBy())
		if s.Period == Previous {
			selected = a.periodAt(selected.start-1, r.head.closedBy())
		}
		return []*period{selected}
	case s.Step == ByPeriod:
		return slices.DeleteFunc(slices.Clone(a.periods), func(p *period) bool { return p.end <= s.from || p.start >= s.to })
	}
	return []*period{{start: s.from, end: s.to}}
}

// readSpans adds up the hours or the days that lie within each account's bounds.
func (r *Result) readSpans(ctx context.Context, s *database.Session, p *page, bounds map[*account][]*period) (rows []Row, _ error) {
	table := daysTable
	if r.selection.needsHours() {
		table = hoursTable
	}
	from, to := r.head.Now, ratelimit.Time(0)
	for _, periods := range bounds {
		for _, period := range periods {
			from, to = min(from, period.start), max(to, period.end)
		}
	}

	sums := map[*account]map[rowKey]Sums{}
	err := readRows(ctx, s, p, table.Table, fmt.Sprintf("AND start_micros >= %d AND start_micros < %d", from, to), func(row *spanRow) {
		a := p.byName[row.Name]
		within := slices.IndexFunc(bounds[a], func(p *period) bool { return p.start <= row.Start && row.Start < p.end })
		if within < 0 {
			return
		}
		if sums[a] == nil {
			sums[a] = map[rowKey]Sums{}
		}
		into := r.selection.rowOf(spanKey{row.Start, row.Scope, row.KeyID}, bounds[a][within])
		sum := sums[a][into]
		sum.add(row.Sums)
		sums[a][into] = sum
	})
	for _, a := range p.accounts {
		for _, key := range slices.SortedFunc(maps.Keys(sums[a]), compareRows) {
			rows = append(rows, Row{
				Account: a.Name, Scope: key.scope, Key: key.keyID,
				Start: timeOf(key.start), End: timeOf(key.end), Sums: sums[a][key],
			})
		}
	}
	return rows, err
}

// rowKey tells one of an account's rows from the others.
type rowKey struct {
	spanKey
	end ratelimit.Time
}

// rowOf returns the row that a stored span is part of.
func (s *selection) rowOf(span spanKey, within *period) rowKey {
	row := rowKey{spanKey{start: within.start, scope: span.scope}, within.end}
	if s.ByKey {
		row.keyID = span.keyID
	}
	switch s.Step {
	case ByHour:
		row.start, row.end = span.start, span.start+hour
	case ByDay:
		midnight := startOf(day, span.start)
		row.start, row.end = max(midnight, within.start), min(midnight+day, within.end)
	}
	return row
}

func compareRows(x, y rowKey) int {
	return cmp.Or(cmp.Compare(x.start, y.start), strings.Compare(x.scope, y.scope), strings.Compare(x.keyID, y.keyID))
}
