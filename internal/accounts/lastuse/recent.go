package lastuse

import (
	"fmt"
	"maps"
	"strconv"
	"sync"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// recentUses holds the uses of keys that a replica has not written yet. It has at most one
// entry for each key that exists. The zero value is ready, and safe for concurrent use.
type recentUses struct {
	// shards keep requests with different keys from waiting for one another.
	shards [256]useShard
}

type useShard struct {
	mu sync.Mutex
	// byDomain has the minute of each key's last use. An id is held as a number, which is smaller than its text.
	byDomain map[string]map[uint64]live.Seconds
}

// minuteOf returns the start of the minute that a time is in.
func minuteOf(s live.Seconds) live.Seconds { return s - s%60 }

// find returns the shard of a key's id, and the id as a number.
func (u *recentUses) find(keyID string) (*useShard, uint64) {
	number, _ := strconv.ParseUint(keyID, 16, 64) // an id is 16 hex digits
	return &u.shards[number%uint64(len(u.shards))], number
}

// note records a use, unless a later one is known.
func (u *recentUses) note(domain string, use Use) {
	shard, number := u.find(use.KeyID)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	uses := shard.byDomain[domain]
	if uses[number] >= minuteOf(use.At) {
		return
	}
	if uses == nil {
		uses = map[uint64]live.Seconds{}
		if shard.byDomain == nil {
			shard.byDomain = map[string]map[uint64]live.Seconds{}
		}
		shard.byDomain[domain] = uses
	}
	uses[number] = minuteOf(use.At)
}

// latest returns the minute of a key's last use, or 0 if none is waiting to be written.
func (u *recentUses) latest(domain, keyID string) live.Seconds {
	shard, number := u.find(keyID)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.byDomain[domain][number]
}

// forget drops uses that have been written, except where the key has been used in a later minute since.
func (u *recentUses) forget(domain string, written []Use) {
	for _, use := range written {
		shard, number := u.find(use.KeyID)
		shard.mu.Lock()
		if uses := shard.byDomain[domain]; uses[number] == use.At {
			delete(uses, number)
		}
		shard.mu.Unlock()
	}
}

// parts yields copies of all uses, with their domain, some thousands at a time. It holds no lock while it yields.
func (u *recentUses) parts(yield func(string, []Use) bool) {
	gathered := map[string][]Use{}
	for i := range u.shards {
		for domain, uses := range u.shards[i].snapshot() {
			for number, at := range uses {
				gathered[domain] = append(gathered[domain], Use{fmt.Sprintf("%016x", number), at})
			}
		}
		isLast := i == len(u.shards)-1
		for domain, uses := range gathered {
			if len(uses) < usesPerPart && !isLast {
				continue
			}
			delete(gathered, domain)
			if !yield(domain, uses) {
				return
			}
		}
	}
}

// snapshot returns a copy of the shard's uses.
func (s *useShard) snapshot() map[string]map[uint64]live.Seconds {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := make(map[string]map[uint64]live.Seconds, len(s.byDomain))
	for domain, uses := range s.byDomain {
		copies[domain] = maps.Clone(uses)
	}
	return copies
}
