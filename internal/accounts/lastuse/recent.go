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
	// byDomain holds a *domainUses for each domain's name.
	byDomain sync.Map
}

// domainUses has shards, so that requests with different keys do not wait for one another.
type domainUses [64]useShard

type useShard struct {
	mu sync.Mutex
	// byID has the minute of each key's last use. An id is held as a number, which is smaller than its text.
	byID hashmap.Map[minute]
}

// minute is a time in minutes since the Unix epoch.
type minute uint32

func (m minute) start() live.Seconds { return live.Seconds(m) * 60 }

// minuteOf returns the start of the minute that a time is in.
func minuteOf(s live.Seconds) live.Seconds { return s - s%60 }

// lock returns the shard of a key's id, which the caller must unlock, and the id as the shard has it.
func (u *recentUses) lock(domain, keyID string) (*useShard, hashmap.Key) {
	found, isKnown := u.byDomain.Load(domain)
	if !isKnown {
		found, _ = u.byDomain.LoadOrStore(domain, new(domainUses))
	}
	shards := found.(*domainUses)
	number, _ := strconv.ParseUint(keyID, 16, 64) // an id is 16 hex digits
	shard := &shards[number%uint64(len(shards))]
	shard.mu.Lock()
	return shard, hashmap.KeyOfNumber(number)
}

// note records a use, unless a later one is known.
func (u *recentUses) note(domain string, use Use) {
	shard, id := u.lock(domain, use.KeyID)
	defer shard.mu.Unlock()
	latest := shard.byID.Ensure(id)
	*latest = max(*latest, minute(use.At/60))
}

// latest returns the minute of a key's last use, or 0 if none is waiting to be written.
func (u *recentUses) latest(domain, keyID string) live.Seconds {
	shard, id := u.lock(domain, keyID)
	defer shard.mu.Unlock()
	return shard.latest(id)
}

func (s *useShard) latest(id hashmap.Key) live.Seconds {
	if at := s.byID.Find(id); at != nil {
		return at.start()
	}
	return 0
}

// forget drops uses that have been written, except where the key has been used in a later minute since.
func (u *recentUses) forget(domain string, written []Use) {
	for _, use := range written {
		shard, id := u.lock(domain, use.KeyID)
		if shard.latest(id) == use.At {
			shard.byID.Delete(id)
		}
		shard.mu.Unlock()
	}
}

// parts yields copies of all uses, with their domain, some thousands at a time. It holds no lock while it yields.
func (u *recentUses) parts(yield func(string, []Use) bool) {
	for domain, found := range u.byDomain.Range {
		shards := found.(*domainUses)
		var uses []Use
		for i := range shards {
			uses = shards[i].appendTo(uses)
			isDue := len(uses) >= usesPerPart || len(uses) > 0 && i == len(shards)-1
			if !isDue {
				continue
			}
			if !yield(domain.(string), uses) {
				return
			}
			uses = nil
		}
	}
}

func (s *useShard) appendTo(uses []Use) []Use {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, at := range s.byID.All() {
		keyID := hex.EncodeToString(binary.BigEndian.AppendUint64(nil, id.Number()))
		uses = append(uses, Use{keyID, at.start()})
	}
	return uses
}
