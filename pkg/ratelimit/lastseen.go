package ratelimit

import (
	"hash/maphash"
	"sync"
	"time"
)

// shardCount is how many parts a map that every call uses is split into, each with its own lock.
const shardCount = 64

var shardSeed = maphash.MakeSeed()

func shardOf(key string, shards int) int { return int(maphash.String(shardSeed, key) % uint64(shards)) }

// lastSeen is the usage that a replica last saw under each key. It is safe for concurrent use.
type lastSeen []lastSeenShard

type lastSeenShard struct {
	mu    sync.Mutex
	table *table
	_     [48]byte // keeps each lock on a cache line of its own
}

func newLastSeen(maxKeys int) lastSeen {
	// A small shard would fill by chance while the others have room.
	const leastKeys = 4096
	shards := make(lastSeen, min(shardCount, 1+maxKeys/leastKeys))
	for i := range shards {
		shards[i].table = newTable(maxKeys / len(shards))
		shards[i].table.unordered = true
	}
	return shards
}

func (l lastSeen) get(c *Charge, now Time) row {
	shard := &l[shardOf(c.Key, len(l))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.table.get(c, now)
}

func (l lastSeen) put(c *Charge, result *Result) {
	shard := &l[shardOf(c.Key, len(l))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	shard.table.put(c, result)
}

func (l lastSeen) drops() (total Drops) {
	for i := range l {
		l[i].mu.Lock()
		total.Protected += l[i].table.dropped.Protected
		total.Others += l[i].table.dropped.Others
		l[i].mu.Unlock()
	}
	return total
}

// overtaken reports whether an answer is older than one that came before it.
// One that is much older shows instead that the store's clock has stepped back.
func overtaken(answer, known Time) bool {
	return answer < known && known-answer < micros(time.Minute)
}
