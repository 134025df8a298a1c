package ratelimit

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// shardCount is how many parts a map that every call uses is split into, each with its own lock.
const shardCount = 64

var shardSeed = maphash.MakeSeed()

func shardOf(key string, shards int) int { return int(maphash.String(shardSeed, key) % uint64(shards)) }

// usageCache holds the latest usage that a replica knows for each key. A
// [Fallback] starts from it in an outage. It is safe for concurrent use.
type usageCache []usageCacheShard

type usageCacheShard struct {
	mu     sync.Mutex
	usages *usageMap
	_      [48]byte // keeps each lock on a cache line of its own
}

func newUsageCache(maxKeys int) usageCache {
	// A smaller shard would fill by chance while the others have room.
	const keysPerShard = 4096
	shards := make(usageCache, min(shardCount, 1+maxKeys/keysPerShard))
	for i := range shards {
		shards[i].usages = newUsageMap(maxKeys / len(shards))
		shards[i].usages.ignoreStale = true
	}
	return shards
}

func (u usageCache) get(c *Charge, now Time) usageEntry {
	shard := &u[shardOf(c.Key, len(u))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.usages.get(c, now)
}

func (u usageCache) put(c *Charge, result *Result) {
	shard := &u[shardOf(c.Key, len(u))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	shard.usages.put(c, result)
}

func (u usageCache) mark(key string, numbers []uint16, now Time) (before Marks) {
	shard := &u[shardOf(key, len(u))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.usages.mark(key, numbers, now)
}

func (u usageCache) drops() (total Drops) {
	for i := range u {
		u[i].mu.Lock()
		total.Protected += u[i].usages.dropped.Protected
		total.Others += u[i].usages.dropped.Others
		u[i].mu.Unlock()
	}
	return total
}

// isStale reports whether an answer is older than one that is already known. An
// answer that is a minute older or more is not stale: the store's clock has stepped back.
func isStale(answerAt, knownAt Time) bool {
	return answerAt < knownAt && knownAt-answerAt < step.Micros(time.Minute)
}
