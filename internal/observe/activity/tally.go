package activity

import (
	"hash/maphash"
	"slices"
)

// tallySize is how many different refusals each list of a period keeps.
const tallySize = 128

// tally finds the most frequent refusals in fixed memory (Misra and Gries). While
// there are at most tallySize different ones it is exact. Beyond that no count is
// too high, nor too low by more than the total over tallySize.
type tally struct {
	// slots maps the hash of a refusal to its place in counts. The refusal itself
	// is so large that a map would allocate it.
	slots  map[uint64]int
	seed   maphash.Seed
	counts [tallySize]Count
	// inexact is set once a refusal has found the tally full.
	inexact bool
}

func newTally() *tally {
	return &tally{slots: make(map[uint64]int, 2*tallySize), seed: maphash.MakeSeed()}
}

func (t *tally) add(refusal Refusal) {
	hash := maphash.Comparable(t.seed, refusal)
	if slot, known := t.slots[hash]; known {
		t.counts[slot].Count++
		return
	}
	if free := len(t.slots); free < tallySize {
		t.slots[hash], t.counts[free] = free, Count{refusal, 1}
		return
	}
	// The tally is full. Drop the new refusal and take one from every count. Those
	// that reach zero leave, which makes room.
	t.inexact = true
	clear(t.slots)
	for _, entry := range &t.counts {
		entry.Count--
		if entry.Count > 0 {
			slot := len(t.slots)
			t.slots[maphash.Comparable(t.seed, entry.Refusal)], t.counts[slot] = slot, entry
		}
	}
}

func (t *tally) entries() []Count { return slices.Clone(t.counts[:len(t.slots)]) }

func (t *tally) reset() {
	clear(t.slots)
	t.inexact = false
}
