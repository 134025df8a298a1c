package metrics

import (
	"maps"
	"sync"
)

// countsByLabels is a map from a struct of labels to their counts, safe for
// concurrent use. It is several times quicker than Prometheus's own look-up.
type countsByLabels[Labels comparable, Counts any] struct {
	mu    sync.RWMutex
	known map[Labels]*Counts
}

// find returns the counts of those labels, or nil.
func (c *countsByLabels[Labels, Counts]) find(labels Labels) *Counts {
	c.mu.RLock()
	counts := c.known[labels]
	c.mu.RUnlock()
	return counts
}

func (c *countsByLabels[Labels, Counts]) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.known)
}

// get returns the counts of those labels, and adds them at zero if they are missing.
func (c *countsByLabels[Labels, Counts]) get(labels Labels) *Counts {
	if counts := c.find(labels); counts != nil {
		return counts
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[Labels]*Counts{}
	}
	if c.known[labels] == nil {
		c.known[labels] = new(Counts)
	}
	return c.known[labels]
}

// all returns a copy, so that a slow scrape holds up no decision.
func (c *countsByLabels[Labels, Counts]) all() map[Labels]*Counts {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.known)
}
