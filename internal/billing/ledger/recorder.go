package ledger

import (
	"sync"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/hashmap"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// DefaultMaxPending is how many totals wait in memory at most. Each is of one key, scope,
	// model and hour, and takes about 170 bytes.
	DefaultMaxPending = 250_000
	// clockMargin is how far the clocks of the database and the store may differ.
	clockMargin = minute
)

// recorder holds the totals since the last append.
type recorder struct {
	mu     sync.Mutex
	totals totals
	// taken is how often totals have been taken, and so the sequence number of the latest batch.
	taken   int64
	dropped atomic.Uint64
	// raised counts the charges whose floor brought back what the store had lost.
	raised atomic.Uint64
}

// Record implements [engine.Ledger].
func (l *Ledger) Record(use engine.Use) {
	at, quotas := l.onDatabaseClock(use.Time), use.Quotas
	for i := range quotas {
		at = inWindow(at, quotas[i].Entry.Span)
		if quotas[i].Raised {
			l.recorder.raised.Add(1)
		}
	}
	key := totalKey{Domain: use.Domain, Account: use.Account, Scope: use.Scope, KeyID: use.KeyID, Model: use.Model}
	turn := l.setHour(&key, at)

	r := &l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	r.change(key, turn, l.options.MaxPending, func(t *total) { t.addUse(&use, at) })
}

// setHour gives a key the hour that holds a time. It returns the start of that hour's row of a day.
func (l *Ledger) setHour(key *totalKey, at ratelimit.Time) (turn ratelimit.Time) {
	c, _ := l.calendarOf(key.Domain, l.liveIn(key.Domain), key.Account)
	turn = c.lastTurn(at)
	key.Hour = max(startOf(hour, at), turn)
	return turn
}

// addUse adds a use that is booked at a time.
func (t *total) addUse(use *engine.Use, at ratelimit.Time) {
	t.sums.add(Sums{Requests: use.Requests, Refused: use.Refused, Cost: use.Cost})
	t.addQuantities(use.Quantities)
	t.uncheckedRefund = addCosts(t.uncheckedRefund, use.UncheckedRefund)
	t.noteTier(use.Tier, at)
	quotas := use.Quotas
	for i := range quotas {
		q := &quotas[i]
		if q.Entry.IsEmpty() && !q.Exhausted {
			continue
		}
		item := newQuotaTotal(q.OfKey, q.Kind, &q.Entry, &q.Terms)
		if q.Exhausted {
			item.ranOut, item.ranOutSize = true, q.Size
		}
		if q.Exhausted && q.Size == q.Terms.Size {
			item.spentGrants = grantedIn(&q.Terms)
		}
		t.addQuota(&item)
	}
}

// recordEntry adds an entry that no use has, and returns the sequence number of the batch that will have it.
func (l *Ledger) recordEntry(owner *descriptors.QuotaOwner, item *quotaTotal) (sequence int64) {
	at := inWindow(l.now(), item.Span)
	key := totalKey{Domain: owner.Domain, Account: owner.Account, Scope: owner.Scope, KeyID: owner.KeyID}
	turn := l.setHour(&key, at)
	r := &l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	r.change(key, turn, l.options.MaxPending, func(t *total) { t.addQuota(item) })
	return r.taken + 1
}

func newQuotaTotal(ofKey bool, kind uint32, entry *ratelimit.Entry, terms *ratelimit.Terms) quotaTotal {
	item := quotaTotal{ofKey: ofKey, kind: kind, Entry: *entry}
	if entry.Added != (ratelimit.Parts{}) {
		item.maxOverage = terms.MaxOverage
	}
	return item
}

// inWindow returns the time at which a use is booked. It lies in the window that the store
// named, so that the two agree on its period although their clocks differ a little.
func inWindow(at ratelimit.Time, window ratelimit.Span) ratelimit.Time {
	within := min(max(at, window.Start), window.Until-1)
	if max(within-at, at-within) > clockMargin {
		return at
	}
	return within
}

// change is [totals.change] within a bound on their number. When memory is full, usage joins
// that of an earlier hour since a turn, which keeps days and periods right. If there is none, it is dropped.
func (r *recorder) change(key totalKey, turn ratelimit.Time, most int, apply func(*total)) {
	var buffer [usualKeyBytes]byte
	encoded := key.encodeIn(&buffer)
	for r.totals.len() >= most && !r.totals.has(encoded) {
		if key.Hour <= turn {
			r.dropped.Add(1)
			return
		}
		key.Hour = max(key.Hour-hour, turn)
		encoded = key.encodeIn(&buffer)
	}
	r.totals.change(encoded, apply)
}

// take returns the totals with the sequence number of their batch, and starts new ones.
func (r *recorder) take() (_ totals, sequence int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.totals
	r.totals = totals{encoded: make(map[hashmap.Key][]byte, taken.len())}
	r.taken++
	return taken, r.taken
}

func (r *recorder) pending() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.totals.len()
}
