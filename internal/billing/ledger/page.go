package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// accountsPerPage is how many accounts one query reads.
const accountsPerPage = 500

type accountID struct{ domain, name string }

// account is those of an account's rows that a transaction or a reader needs.
type account struct {
	accountID
	// terms is nil for an account that is deleted, or only in the rules.
	terms *descriptors.Contract
	// periods are in the order of their starts.
	periods []*period
	counts  []*count
	credit  map[string]*credit
	// hours and days are what a roll-up adds to the stored sums.
	hours, days spans
}

// page is some accounts of one domain, whose rows are read and written together.
type page struct {
	domain   string
	accounts []*account
	byName   map[string]*account
}

// inPages yields accounts in order, as a domain and some names. Each comes once.
func inPages(ids iter.Seq[accountID]) iter.Seq2[string, []string] {
	sorted := slices.Compact(slices.SortedFunc(ids, func(x, y accountID) int {
		return cmp.Or(strings.Compare(x.domain, y.domain), strings.Compare(x.name, y.name))
	}))
	return func(yield func(string, []string) bool) {
		var names []string
		for i, id := range sorted {
			names = append(names, id.name)
			endsDomain := i+1 == len(sorted) || sorted[i+1].domain != id.domain
			if !endsDomain && len(names) < accountsPerPage {
				continue
			}
			if !yield(id.domain, names) {
				return
			}
			names = nil
		}
	}
}

// newPage returns a page that has no rows yet.
func (l *Ledger) newPage(domain string, names []string) *page {
	p := &page{domain: domain, byName: make(map[string]*account, len(names))}
	live := l.liveIn(domain)
	for _, name := range names {
		a := &account{accountID: accountID{domain, name}}
		if live != nil {
			a.terms = live.Contract(name)
		}
		p.accounts, p.byName[name] = append(p.accounts, a), a
	}
	return p
}

// query reads the rows that the page's accounts have in a table. rest follows the condition
// that selects them, and has no parameters.
func (p *page) query(ctx context.Context, s *database.Session, table database.Table, rest string, each func(*sql.Rows) error) error {
	args := []any{p.domain}
	for _, a := range p.accounts {
		args = append(args, a.name)
	}
	domain, names, _ := strings.Cut(s.Placeholders(len(args)), ", ")
	columns := strings.TrimPrefix(table.Columns(), "domain, ")
	query := fmt.Sprintf("SELECT %s FROM %s WHERE domain = %s AND account IN (%s) %s", columns, table.Name, domain, names, rest)
	return s.Query(ctx, query, args, each)
}

// readAll reads all that usage from a time on may be booked to.
func (p *page) readAll(ctx context.Context, s *database.Session, since ratelimit.Time) error {
	if err := p.readPeriods(ctx, s, since-longestPeriod); err != nil {
		return err
	}
	if err := p.readCounts(ctx, s, since); err != nil {
		return err
	}
	return p.readCredit(ctx, s)
}

// write stores the rows that have changed. version is the one that the transaction gives the ledger.
func (p *page) write(ctx context.Context, tx *database.Tx, version int64) error {
	tables := []struct {
		table database.Table
		rows  func(*account) [][]any
	}{
		{hoursTable, func(a *account) [][]any { return a.hours.rows(a) }},
		{daysTable, func(a *account) [][]any { return a.days.rows(a) }},
		{periodsTable, (*account).periodRows},
		{quotasTable, func(a *account) [][]any { return a.countRows(version) }},
		{creditTable, func(a *account) [][]any { return a.creditRows(version) }},
	}
	for _, t := range tables {
		upserter := tx.Upsert(t.table)
		for _, a := range p.accounts {
			for _, row := range t.rows(a) {
				if err := upserter.Add(ctx, row...); err != nil {
					return err
				}
			}
		}
		if err := upserter.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
