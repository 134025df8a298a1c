package ledger

import (
	"sync"
	"time"
)

const (
	// recentTime is how long an account stays recent. It is longer than a cost takes to be booked.
	recentTime = 2 * longestRest
	// maxRecent bounds the accounts that are kept.
	maxRecent = 50_000
)

// recentAccounts are those whose quotas this replica has charged lately. A store
// that is rolled back by a few seconds has lost only their counts.
type recentAccounts struct {
	mu sync.Mutex
	// usedAt has the time of each one's latest append.
	usedAt map[accountID]time.Time
	// begun are some whose count began from nothing, as one that was evicted does.
	begun []accountID
}

// noteRecent notes the accounts of some totals.
func (r *restorer) noteRecent(all totals) {
	recent, now := &r.recent, time.Now()
	recent.mu.Lock()
	defer recent.mu.Unlock()
	if recent.usedAt == nil || len(recent.usedAt) > maxRecent {
		recent.usedAt = map[accountID]time.Time{}
	}
	for key, t := range all {
		id := accountID{key.Domain, key.Account}
		for i := range t.Quotas {
			recent.usedAt[id] = now
			if t.Quotas[i].isFirst && len(recent.begun) < accountsPerPage {
				recent.begun = append(recent.begun, id)
			}
		}
	}
}

// sample returns all whose count has begun since the last sample, and some others at random.
func (recent *recentAccounts) sample(size int) []accountID {
	recent.mu.Lock()
	defer recent.mu.Unlock()
	ids := recent.begun
	recent.begun = nil
	size += len(ids)
	for id, usedAt := range recent.usedAt { // a map's order is random
		if len(ids) == size {
			break
		}
		ids = append(ids, id)
		if time.Since(usedAt) > recentTime {
			delete(recent.usedAt, id)
		}
	}
	return ids
}
