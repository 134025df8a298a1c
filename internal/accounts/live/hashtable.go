package live

import (
	"hash/maphash"
	"iter"
	"sync/atomic"
)

// hashTable is a map that one goroutine adds to while others read it with no
// lock. Rows never move or leave. It exists for its size: 8 bytes a row on top
// of the row, and nothing for the garbage collector to follow.
type hashTable[K comparable, R any] struct {
	// slots hold row numbers, which start at 1, and are at most half full.
	slots atomic.Pointer[[]atomic.Uint32]
	// pages hold the rows, in the order in which they were added.
	pages atomic.Pointer[[]*[pageRows]row[K, R]]
	// count is the writer's. Others need its lock to read it.
	count uint32
}

type row[K comparable, R any] struct {
	key   K
	value R
}

const pageRows = 1024

var hashSeed = maphash.MakeSeed()

// at returns the row with a number.
func (t *hashTable[K, R]) at(number uint32) *row[K, R] {
	return &(*t.pages.Load())[(number-1)/pageRows][(number-1)%pageRows]
}

// find returns a key's row and its number, or nil.
func (t *hashTable[K, R]) find(key K) (*row[K, R], uint32) {
	slots := t.slots.Load()
	if slots == nil {
		return nil, 0
	}
	mask := uint64(len(*slots) - 1)
	for i := maphash.Comparable(hashSeed, key); ; i++ {
		number := (*slots)[i&mask].Load()
		if number == 0 {
			return nil, 0
		}
		if r := t.at(number); r.key == key {
			return r, number
		}
	}
}

// ensure is find, with an empty row added if there is none. Readers may see it empty.
func (t *hashTable[K, R]) ensure(key K) (*row[K, R], uint32) {
	if r, number := t.find(key); r != nil {
		return r, number
	}
	if t.count%pageRows == 0 {
		var pages []*[pageRows]row[K, R]
		if t.count > 0 {
			pages = *t.pages.Load()
		}
		t.pages.Store(new(append(pages, new([pageRows]row[K, R]))))
	}
	t.count++
	t.at(t.count).key = key

	// Only the new row needs a slot, unless the slots must double. Then every row does.
	slots, from := t.slots.Load(), t.count
	if slots == nil {
		slots = new(make([]atomic.Uint32, 2*pageRows))
	} else if len(*slots) < 2*int(t.count) {
		slots, from = new(make([]atomic.Uint32, 2*len(*slots))), 1
	}
	mask := uint64(len(*slots) - 1)
	for number := from; number <= t.count; number++ {
		i := maphash.Comparable(hashSeed, t.at(number).key)
		for (*slots)[i&mask].Load() != 0 {
			i++
		}
		(*slots)[i&mask].Store(number)
	}
	t.slots.Store(slots)
	return t.at(t.count), t.count
}

// all yields every row. The caller needs the writer's lock.
func (t *hashTable[K, R]) all() iter.Seq[*row[K, R]] {
	return func(yield func(*row[K, R]) bool) {
		for number := uint32(1); number <= t.count; number++ {
			if !yield(t.at(number)) {
				return
			}
		}
	}
}
