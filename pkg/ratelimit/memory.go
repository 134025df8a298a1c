package ratelimit

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// DefaultMaxKeys is how many usages a store in memory holds unless told otherwise.
const DefaultMaxKeys = 1_000_000

// MemoryOptions configure a [Memory]. The zero value is ready to use.
type MemoryOptions struct {
	// MaxKeys bounds the store. When it is full, a new key displaces one that
	// has used little of its limit. Protected keys may take nine tenths of it.
	MaxKeys int
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// Memory is a [Store] for a single process. Its Spend never fails.
type Memory struct {
	now   func() time.Time
	mu    sync.Mutex
	table *table
}

// NewMemory returns an empty store.
func NewMemory(options MemoryOptions) *Memory {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Memory{now: options.Now, table: newTable(cmp.Or(options.MaxKeys, DefaultMaxKeys))}
}

// Spend implements [Store].
func (m *Memory) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	patience := Patience(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	// The clock is read under the lock, so that it never steps back between requests.
	return m.table.spend(Step{Now: TimeOf(m.now()), Patience: patience}, charges), nil
}

// Len returns how many usages the store holds.
func (m *Memory) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.table.len()
}

// Drops returns how many usages the store has forgotten for want of room.
func (m *Memory) Drops() Drops {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.table.dropped
}
