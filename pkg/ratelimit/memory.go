package ratelimit

import (
	"cmp"
	"context"
	"sync"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// DefaultMaxKeys is how many usages a store in memory holds unless told otherwise.
const DefaultMaxKeys = 1_000_000

// MemoryOptions configure a [Memory]. The zero value is ready to use.
type MemoryOptions struct {
	// MaxKeys bounds the store. When it is full, a new key displaces one that
	// has used little of its limit. Protected keys may take nine tenths of it.
	MaxKeys int
	// Clock is the time that limits go by. Nil is the machine's.
	Clock clock.Clock
}

// Memory is a [Store] for a single process. Its Spend fails only for an invalid charge.
type Memory struct {
	clock clock.Clock
	// mu makes one step of a request's reads and writes.
	mu     sync.Mutex
	usages usageCache
}

// NewMemory returns an empty store.
func NewMemory(options MemoryOptions) *Memory {
	return &Memory{clock: options.Clock, usages: newUsageCache(cmp.Or(options.MaxKeys, DefaultMaxKeys), false)}
}

// Spend implements [Store].
func (m *Memory) Spend(ctx context.Context, charges []Charge) ([]Result, error) {
	if err := validate(charges); err != nil {
		return nil, err
	}
	charges, maxHold := step.Presume(ctx, charges), step.MaxHold(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	// The clock is read under the lock, so that it never steps back between requests.
	now := TimeOf(m.clock.Now())
	states := step.StatesFor(charges, func(i int) model.Usage { return m.usages.get(&charges[i], now).usage })
	results := make([]Result, len(charges))
	step.Step{Now: now, MaxHold: maxHold}.Apply(charges, states, results)
	for i := range charges {
		if results[i].Changed {
			m.usages.put(&charges[i], &results[i])
		}
	}
	return results, nil
}

// Len returns how many usages the store holds.
func (m *Memory) Len() int { return m.usages.len() }

// Drops returns how many usages the store has forgotten because it was full.
func (m *Memory) Drops() Drops { return m.usages.drops() }

// Drops counts the usages that a full store in memory has forgotten while they were still in use.
type Drops struct {
	// Protected counts those of Protected charges, and Others the rest.
	Protected, Others uint64
}
