package metrics

import (
	"maps"
	"sync"
)

// table finds counts by a struct of their labels, which is several times
// quicker than Prometheus's own look-up.
type table[Labels comparable, Counts any] struct {
	mu    sync.RWMutex
	known map[Labels]*Counts
}

func (t *table[Labels, Counts]) find(labels Labels) *Counts {
	t.mu.RLock()
	counts := t.known[labels]
	t.mu.RUnlock()
	return counts
}

func (t *table[Labels, Counts]) size() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.known)
}

// get is find, but starts counts that are missing.
func (t *table[Labels, Counts]) get(labels Labels) *Counts {
	if counts := t.find(labels); counts != nil {
		return counts
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[Labels]*Counts{}
	}
	if t.known[labels] == nil {
		t.known[labels] = new(Counts)
	}
	return t.known[labels]
}

// all returns a copy, so that a slow scrape holds up no decision.
func (t *table[Labels, Counts]) all() map[Labels]*Counts {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.known)
}
