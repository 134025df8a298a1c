package ledger

import (
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/engine"
)

// DefaultMaxPending is how many totals wait in memory at most. Each is of one key, scope
// and hour, and takes about 450 bytes.
const DefaultMaxPending = 250_000

// recorder holds the totals since the last append.
type recorder struct {
	mu      sync.Mutex
	totals  totals
	dropped atomic.Uint64
}

// Record implements [engine.Ledger].
func (l *Ledger) Record(use engine.Use) {
	at := l.onDatabaseClock(use.Time)
	key := totalKey{
		Domain: use.Domain, Account: use.Account, Scope: use.Scope, KeyID: use.KeyID,
		Hour: startOf(hour, at),
	}
	r := &l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.totalFor(key, l.options.MaxPending)
	if t == nil {
		r.dropped.Add(1)
		return
	}
	t.Sums.add(Sums{Requests: use.Requests, Refused: use.Refused, Cost: use.Cost})
	t.noteTier(use.Tier, at)
	for _, cost := range use.Quotas() {
		item := quotaTotal{
			Key: cost.Key, Window: cost.Window, Terms: cost.Terms,
			First: cost.At, Last: cost.At, Cost: max(0, cost.Cost), isFirst: cost.IsFirst,
		}
		switch {
		case cost.Cost < 0:
			item.Returned = -cost.Cost
		case cost.Degraded:
			item.owed = cost.Cost
		default:
			item.Added = cost.Cost
		}
		t.addQuota(&item)
	}
}

// totalFor returns the total with a key, or nil if there is no room for it. When memory is
// full, usage joins that of an earlier hour of its day, which keeps days and periods right.
func (r *recorder) totalFor(key totalKey, most int) *total {
	if t := r.totals[key]; t != nil {
		return t
	}
	if len(r.totals) < most {
		t := &total{Key: key}
		r.totals[key] = t
		return t
	}
	for midnight := startOf(day, key.Hour); key.Hour > midnight; {
		key.Hour -= hour
		if t := r.totals[key]; t != nil {
			return t
		}
	}
	return nil
}

// take returns the totals, and starts new ones.
func (r *recorder) take() totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.totals
	r.totals = make(totals, len(taken))
	return taken
}

func (r *recorder) pending() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.totals)
}
