package lastuse

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"sync"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/hashmap"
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
	byDomain map[string]*hashmap.Map[minute]
}

// minute is a time in minutes since the Unix epoch.
type minute uint32

func (m minute) start() live.Seconds { return live.Seconds(m) * 60 }

// minuteOf returns the start of the minute that a time is in.
func minuteOf(s live.Seconds) live.Seconds { return s - s%60 }

// lock returns the shard of a key's id, which the caller must unlock, and the id as the shard has it.
func (u *recentUses) lock(keyID string) (*useShard, hashmap.Key) {
	number, _ := strconv.ParseUint(keyID, 16, 64) // an id is 16 hex digits
	shard := &u.shards[number%uint64(len(u.shards))]
	shard.mu.Lock()
	return shard, hashmap.KeyOfNumber(number)
}

// note records a use, unless a later one is known.
func (u *recentUses) note(domain string, use Use) {
	shard, id := u.lock(use.KeyID)
	defer shard.mu.Unlock()
	uses := shard.byDomain[domain]
	if uses == nil {
		uses = &hashmap.Map[minute]{}
		if shard.byDomain == nil {
			shard.byDomain = map[string]*hashmap.Map[minute]{}
		}
		shard.byDomain[domain] = uses
	}
	latest := uses.Ensure(id)
	*latest = max(*latest, minute(use.At/60))
}

// latest returns the minute of a key's last use, or 0 if none is waiting to be written.
func (u *recentUses) latest(domain, keyID string) live.Seconds {
	shard, id := u.lock(keyID)
	defer shard.mu.Unlock()
	return shard.latest(domain, id)
}

func (s *useShard) latest(domain string, id hashmap.Key) live.Seconds {
	if uses := s.byDomain[domain]; uses != nil {
		if at := uses.Find(id); at != nil {
			return at.start()
		}
	}
	return 0
}

// forget drops uses that have been written, except where the key has been used in a later minute since.
func (u *recentUses) forget(domain string, written []Use) {
	for _, use := range written {
		shard, id := u.lock(use.KeyID)
		if shard.latest(domain, id) == use.At {
			shard.byDomain[domain].Delete(id)
		}
		shard.mu.Unlock()
	}
}

// parts yields copies of all uses, with their domain, some thousands at a time. It holds no lock while it yields.
func (u *recentUses) parts(yield func(string, []Use) bool) {
	gathered := map[string][]Use{}
	for i := range u.shards {
		u.shards[i].appendTo(gathered)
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

// appendTo appends the shard's uses to those of their domains.
func (s *useShard) appendTo(byDomain map[string][]Use) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for domain, uses := range s.byDomain {
		for id, at := range uses.All() {
			keyID := hex.EncodeToString(binary.BigEndian.AppendUint64(nil, id.Number()))
			byDomain[domain] = append(byDomain[domain], Use{keyID, at.start()})
		}
	}
}
