package activity

import (
	"cmp"
	"maps"
	"slices"
)

// tallySize is how many accounts, and how many rules, a period keeps.
const tallySize = 128

// tally finds the most frequent keys in fixed memory (Misra and Gries). While
// there are at most tallySize keys it is exact. Beyond that no count is too
// high, nor too low by more than the total over tallySize.
type tally[Key comparable] struct {
	// slots maps a key to its place in counts, so that counting it again is one look-up.
	slots  map[Key]int
	counts [tallySize]counted[Key]
	// inexact is set once a key has found the tally full.
	inexact bool
}

// counted is a key with its count.
type counted[Key comparable] struct {
	key   Key
	count uint64
}

func newTally[Key comparable]() *tally[Key] {
	return &tally[Key]{slots: make(map[Key]int, 2*tallySize)}
}

func (t *tally[Key]) add(key Key) {
	if slot, known := t.slots[key]; known {
		t.counts[slot].count++
		return
	}
	if free := len(t.slots); free < tallySize {
		t.slots[key], t.counts[free] = free, counted[Key]{key, 1}
		return
	}
	// The tally is full. Drop the new key and take one from every count. Keys that
	// reach zero leave, which makes room.
	t.inexact = true
	clear(t.slots)
	for _, entry := range &t.counts {
		entry.count--
		if entry.count > 0 {
			slot := len(t.slots)
			t.slots[entry.key], t.counts[slot] = slot, entry
		}
	}
}

func (t *tally[Key]) entries() []counted[Key] { return slices.Clone(t.counts[:len(t.slots)]) }

func (t *tally[Key]) reset() {
	clear(t.slots)
	t.inexact = false
}

// top returns the n highest counts. Ties go by name, so that their order is stable.
func top[Key comparable](counts map[Key]uint64, n int, name func(Key) string) []counted[Key] {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b Key) int {
		if order := cmp.Compare(counts[b], counts[a]); order != 0 {
			return order
		}
		return cmp.Compare(name(a), name(b))
	})
	highest := make([]counted[Key], min(n, len(keys)))
	for i := range highest {
		highest[i] = counted[Key]{keys[i], counts[keys[i]]}
	}
	return highest
}
