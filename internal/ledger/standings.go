package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"sync"

	"github.com/tollgate-rls/tollgate/internal/database"
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

type scopeID struct {
	accountID
	scope string
}

// standings is this replica's copy of what is booked of paid quotas.
type standings struct {
	// loading is held while the copy is brought up to date.
	loading sync.Mutex

	mu sync.RWMutex
	// version and through are the ledger's, as of the copy. byScope is nil until it is loaded.
	version int64
	through ratelimit.Time
	byScope map[scopeID]quota.Standing
}

// Standing implements [engine.Ledger].
func (l *Ledger) Standing(domain, account, scope string) quota.Standing {
	s := &l.standings
	s.mu.RLock()
	defer s.mu.RUnlock()
	standing := s.byScope[scopeID{accountID{domain, account}, scope}]
	standing.Through = s.through
	return standing
}

// addStandings gives an account a standing in each scope where a changed count has included more than
// some tier's paid quota would. If the account moves to that tier, a replica with no standing
// would take the difference for credit and overage.
func (b *booking) addStandings(a *account) {
	rules := b.options.Rules().Domain(a.domain)
	if rules == nil {
		return
	}
	for _, c := range a.counts {
		if c.changed && c.exceedsAPaidQuota(rules) {
			a.creditIn(c.scope)
		}
	}
}

// exceedsAPaidQuota reports whether any tier has a paid quota that would share the count, and is smaller than what that has included.
func (c *count) exceedsAPaidQuota(rules *descriptors.Domain) bool {
	for _, tier := range rules.Tiers {
		for _, l := range tier.Limits {
			isSmaller := l.IsPaid() && int64(l.Size) < c.Included
			hasSameLength := l.Window.Length() == c.window.Length()
			if isSmaller && hasSameLength && descriptors.ScopeID(l.Scope) == c.scope {
				return true
			}
		}
	}
	return false
}

// loadedVersion returns the version of the ledger that the copy has, or -1 if it has none.
func (s *standings) loadedVersion() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.byScope == nil {
		return -1
	}
	return s.version
}

// loadStandings reads the standings that have changed since the copy's version.
func (l *Ledger) loadStandings(ctx context.Context) error {
	s := &l.standings
	s.loading.Lock()
	defer s.loading.Unlock()
	since := s.loadedVersion()
	var h head
	var changed map[scopeID]quota.Standing
	err := l.db.Read(ctx, func(session *database.Session) (err error) {
		h, err = l.readHead(ctx, session)
		if h.version < since { // the database was restored from a backup
			since = -1
		}
		if err == nil && h.version != since {
			changed, err = l.readStandings(ctx, session, since, h.through)
		}
		return err
	})
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if since == -1 {
		s.byScope = changed
	} else {
		maps.Copy(s.byScope, changed)
	}
	s.version, s.through = h.version, h.through
	l.booked.Store(max(l.booked.Load(), int64(h.through)))
	return nil
}

// readStandings reads those of the accounts that have changed after a version.
func (l *Ledger) readStandings(ctx context.Context, s *database.Session, version int64, through ratelimit.Time) (map[scopeID]quota.Standing, error) {
	standings := map[scopeID]quota.Standing{}
	var ids []accountID
	err := s.Query(ctx, "SELECT domain, account, scope, spent FROM tollgate_ledger_credit WHERE version > $1", []any{version}, func(row *sql.Rows) error {
		var id scopeID
		var standing quota.Standing
		err := row.Scan(&id.domain, &id.name, &id.scope, &standing.Spent)
		standings[id], ids = standing, append(ids, id.accountID)
		return err
	})
	if err != nil {
		return nil, err
	}
	for domain, names := range inPages(slices.Values(ids)) {
		page := l.newPage(domain, names)
		if err := page.readCounts(ctx, s, through); err != nil {
			return nil, err
		}
		for _, a := range page.accounts {
			for _, c := range a.counts {
				id := scopeID{a.accountID, c.scope}
				if standing, isChanged := standings[id]; isChanged {
					standing.Counts = append(standing.Counts, c.Count)
					standings[id] = standing
				}
			}
		}
	}
	return standings, nil
}
