package live

import (
	"hash/maphash"
	"iter"
	"sync/atomic"
)

// This file has containers that one goroutine adds to while others read them with no lock. Nothing
// in them moves or leaves. They exist for their size, and give the garbage collector nothing to follow.

// list is a list of rows, whose numbers start at 1.
type list[R any] struct {
	pages atomic.Pointer[[]*[pageRows]R]
	// count is the writer's. Others need its lock to read it.
	count uint32
}

const pageRows = 1024

// at returns the row with a number.
func (l *list[R]) at(number uint32) *R {
	return &(*l.pages.Load())[(number-1)/pageRows][(number-1)%pageRows]
}

// add returns a new, empty row and its number.
func (l *list[R]) add() (*R, uint32) {
	if l.count%pageRows == 0 {
		var pages []*[pageRows]R
		if l.count > 0 {
			pages = *l.pages.Load()
		}
		l.pages.Store(new(append(pages, new([pageRows]R))))
	}
	l.count++
	return l.at(l.count), l.count
}

// all yields every row. The caller needs the writer's lock.
func (l *list[R]) all() iter.Seq[*R] {
	return func(yield func(*R) bool) {
		for number := uint32(1); number <= l.count; number++ {
			if !yield(l.at(number)) {
				return
			}
		}
	}
}

// index finds the rows of a [list] by their keys. It takes about 8 bytes for each.
type index[K comparable] struct {
	// slots hold row numbers, and are at most half full.
	slots atomic.Pointer[[]atomic.Uint32]
}

var hashSeed = maphash.MakeSeed()

// search returns the number of the row that has a key, or 0. keyOf returns a row's key.
func (x *index[K]) search(key K, keyOf func(number uint32) K) uint32 {
	slots := x.slots.Load()
	if slots == nil {
		return 0
	}
	mask := uint64(len(*slots) - 1)
	for i := maphash.Comparable(hashSeed, key); ; i++ {
		if number := (*slots)[i&mask].Load(); number == 0 || keyOf(number) == key {
			return number
		}
	}
}

// insert lets readers find the list's last row.
func (x *index[K]) insert(last uint32, keyOf func(number uint32) K) {
	// Only that row needs a slot, unless the slots must double. Then every row does.
	slots, from := x.slots.Load(), last
	if slots == nil {
		slots = new(make([]atomic.Uint32, 2*pageRows))
	} else if len(*slots) < 2*int(last) {
		slots, from = new(make([]atomic.Uint32, 2*len(*slots))), 1
	}
	mask := uint64(len(*slots) - 1)
	for number := from; number <= last; number++ {
		i := maphash.Comparable(hashSeed, keyOf(number))
		for (*slots)[i&mask].Load() != 0 {
			i++
		}
		(*slots)[i&mask].Store(number)
	}
	x.slots.Store(slots)
}

// hashTable is a map whose rows hold their keys.
type hashTable[K comparable, R any] struct {
	list[row[K, R]]
	index index[K]
}

type row[K comparable, R any] struct {
	key   K
	value R
}

func (t *hashTable[K, R]) keyAt(number uint32) K { return t.at(number).key }

// find returns a key's row and its number, or nil.
func (t *hashTable[K, R]) find(key K) (*row[K, R], uint32) {
	if number := t.index.search(key, t.keyAt); number != 0 {
		return t.at(number), number
	}
	return nil, 0
}

// ensure is find, with an empty row added if there is none. Readers may see it empty.
func (t *hashTable[K, R]) ensure(key K) (*row[K, R], uint32) {
	r, number := t.find(key)
	if r == nil {
		r, number = t.add()
		r.key = key
		t.index.insert(number, t.keyAt)
	}
	return r, number
}
