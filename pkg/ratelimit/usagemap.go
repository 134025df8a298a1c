package ratelimit

import (
	"hash/maphash"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// usageMap is a bounded map from key to usage. It is not safe for concurrent use.
//
// A general cache evicts by recency or frequency, so a flood of new keys would
// push out an exhausted client and refill its limit. This one evicts what has used
// the least, and never a protected entry for one that is not.
type usageMap struct {
	protected, others usageEntries
	maxEntries        int
	// maxProtected is nine tenths of maxEntries. With no room left for them, the others would not be limited.
	maxProtected int
	seeds        [2]maphash.Seed
	dropped      Drops
	// ignoreStale makes put skip a result that is older than the stored one. It is
	// set where results may arrive out of order.
	ignoreStale bool
}

type usageEntries map[keyHash]usageEntry

// keyHash stands in for a key, so that the map keeps no key's text. It has 128
// secretly seeded bits, so none collide.
type keyHash [2]uint64

type usageEntry struct {
	usage     model.Usage
	writtenAt Time
	// expiry is when the usage equals an unused one.
	expiry Time
	// fullness is the largest share of a limit that the usage took up when it was written.
	fullness float32
}

const (
	// sweepSample is how many entries each insert looks at, to delete the expired ones.
	sweepSample = 2
	// evictionSample is how many entries the least used is chosen from. With this
	// many, it is an exhausted client's only if nearly all are.
	evictionSample = 32
)

func newUsageMap(maxEntries int) *usageMap {
	maxEntries = max(2, maxEntries)
	return &usageMap{
		protected:    usageEntries{},
		others:       usageEntries{},
		maxEntries:   maxEntries,
		maxProtected: maxEntries - max(1, maxEntries/10),
		seeds:        [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
}

func (m *usageMap) len() int { return len(m.protected) + len(m.others) }

func (m *usageMap) hash(key string) keyHash {
	return keyHash{maphash.String(m.seeds[0], key), maphash.String(m.seeds[1], key)}
}

// entriesFor returns where a charge's entry belongs, and where it is if the key's protection has changed.
func (m *usageMap) entriesFor(c *Charge) (current, former usageEntries) {
	if c.Protected {
		return m.protected, m.others
	}
	return m.others, m.protected
}

// get returns the entry of a charge's key, or a zero one if it has none that is still in use.
func (m *usageMap) get(c *Charge, now Time) usageEntry {
	hash := m.hash(c.Key)
	current, former := m.entriesFor(c)
	entry, found := current[hash]
	if !found {
		entry = former[hash]
	}
	if now > entry.expiry {
		return usageEntry{}
	}
	return entry
}

// put stores the usage that a charge left behind.
func (m *usageMap) put(c *Charge, result *Result) {
	hash := m.hash(c.Key)
	current, former := m.entriesFor(c)
	old, found := current[hash]
	if m.ignoreStale && isStale(result.At, old.writtenAt) {
		return
	}
	if result.Usage == "" {
		delete(current, hash)
		delete(former, hash)
		return
	}
	entry := usageEntry{
		usage:     result.Usage,
		writtenAt: result.At,
		expiry:    result.Expiry,
		fullness:  float32(result.Used) / float32(max(1, c.Limit.Size)),
	}
	if old.writtenAt == entry.writtenAt && old.usage == entry.usage { // another limit of the same request
		entry.fullness = max(entry.fullness, old.fullness)
		entry.expiry = max(entry.expiry, old.expiry)
	}
	current[hash] = entry
	if !found {
		delete(former, hash)
		m.makeRoom(hash, result.At)
	}
}

// mark is [Store.Mark]. Marks are kept as a usage that is full, so that they are the last to be evicted.
func (m *usageMap) mark(key string, numbers []uint16, now Time) (before Marks) {
	c := &Charge{Key: key}
	entry := m.get(c, now)
	before, now = Marks(entry.usage), max(now, entry.writtenAt)
	m.put(c, &Result{Usage: model.Usage(before.With(numbers)), Used: 1, At: now, Expiry: now + Time(MarkLife.Microseconds())})
	return before
}

// makeRoom brings the map back within its bounds after an entry was added. That entry stays.
func (m *usageMap) makeRoom(added keyHash, now Time) {
	m.protected.sweep(sweepSample, added, now)
	m.others.sweep(sweepSample, added, now)
	m.dropped.Protected += m.protected.shrinkTo(m.maxProtected, added, now)
	m.dropped.Others += m.others.shrinkTo(m.maxEntries-len(m.protected), added, now)
}

// shrinkTo removes an entry if there is one too many. It returns 1 if that entry
// was still in use, and otherwise 0.
func (e usageEntries) shrinkTo(most int, keep keyHash, now Time) (dropped uint64) {
	if len(e) <= most {
		return 0
	}
	leastUsed := e.sweep(evictionSample, keep, now)
	if len(e) <= most {
		return 0
	}
	delete(e, leastUsed)
	return 1
}

// sweep looks at n entries, from wherever Go's map iteration starts. It deletes the
// expired ones, and returns the least used of the rest, other than keep if it can.
func (e usageEntries) sweep(n int, keep keyHash, now Time) (leastUsed keyHash) {
	leastUsed = keep
	var leastFullness float32
	for hash, entry := range e {
		switch {
		case now > entry.expiry:
			delete(e, hash)
		case hash == keep:
		case leastUsed == keep || entry.fullness < leastFullness:
			leastUsed, leastFullness = hash, entry.fullness
		}
		n--
		if n == 0 {
			break
		}
	}
	return leastUsed
}
