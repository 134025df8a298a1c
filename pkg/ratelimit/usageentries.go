package ratelimit

import (
	"encoding/binary"

	"github.com/tollgate-rls/tollgate/pkg/hashmap"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// usageEntry is what a [usageMap] knows of one key.
type usageEntry struct {
	usage     model.Usage
	writtenAt Time
	// expiry is when the usage equals an unused one.
	expiry Time
	// fullness is the largest share of a limit that the usage took up when it was written.
	fullness float32
}

// usageEntries holds entries by key, in little memory. The zero value is empty.
type usageEntries struct {
	packed hashmap.Map[packedEntry]
	// long has the usages that do not fit their entries.
	long map[hashmap.Key]model.Usage
}

// packedEntry is a [usageEntry] with no pointer. With its key it takes 64 bytes.
type packedEntry struct {
	writtenAt, expiry packedTime
	fullness          float32
	// length is that of the usage, or isLong.
	length uint8
	// usage has room for any window, or one bucket.
	usage [31]byte
}

const isLong = 255

// packedTime is a [Time] that needs no padding before it.
type packedTime [8]byte

func (p *packedTime) get() Time  { return Time(binary.LittleEndian.Uint64(p[:])) }
func (p *packedTime) set(t Time) { binary.LittleEndian.PutUint64(p[:], uint64(t)) }

func (e *usageEntries) len() int { return e.packed.Len() }

// usageOf returns the usage of a key's entry.
func (e *usageEntries) usageOf(key hashmap.Key, p *packedEntry) model.Usage {
	if p.length == isLong {
		return e.long[key]
	}
	return model.Usage(p.usage[:p.length])
}

// hasUsage reports whether a key's entry has a usage. Unlike usageOf, it copies nothing.
func (e *usageEntries) hasUsage(key hashmap.Key, p *packedEntry, usage model.Usage) bool {
	if p.length == isLong {
		return e.long[key] == usage
	}
	return string(p.usage[:p.length]) == string(usage)
}

func (e *usageEntries) get(key hashmap.Key) (_ usageEntry, found bool) {
	p := e.packed.Find(key)
	if p == nil {
		return usageEntry{}, false
	}
	return usageEntry{usage: e.usageOf(key, p), writtenAt: p.writtenAt.get(), expiry: p.expiry.get(), fullness: p.fullness}, true
}

func (e *usageEntries) set(key hashmap.Key, entry usageEntry) {
	p := e.packed.Ensure(key)
	p.writtenAt.set(entry.writtenAt)
	p.expiry.set(entry.expiry)
	p.fullness = entry.fullness
	if len(entry.usage) <= len(p.usage) {
		p.length = uint8(copy(p.usage[:], entry.usage))
		delete(e.long, key)
		return
	}
	if e.long == nil {
		e.long = map[hashmap.Key]model.Usage{}
	}
	p.length, e.long[key] = isLong, entry.usage
}

func (e *usageEntries) delete(key hashmap.Key) {
	e.packed.Delete(key)
	delete(e.long, key)
}
