package redisstore

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	// A replica counts for this many heartbeats after its last. The count is
	// also the highest of this many, because after an outage the first replica
	// to return sees only itself.
	heartbeatsKept = 6
)

var heartbeat = redis.NewScript(`
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', KEYS[1], string.format('%d', now), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now - ARGV[2]))
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])`)

// Census counts the replicas that share a store, and hears of usage that they set.
type Census struct {
	// OnReset, if set before the first heartbeat, is given the key and the new usage.
	OnReset func([]ratelimit.Charge, []ratelimit.Result)
	// resets are the announcements that it has been given.
	resets map[string]bool

	store    *Store
	id       string
	recent   [heartbeatsKept]int64
	replicas atomic.Int64
	// err is how the latest heartbeat went.
	err atomic.Pointer[error]
}

// NewCensus returns a census that knows only of this replica.
func NewCensus(store *Store) *Census {
	c := &Census{store: store, id: rand.Text()}
	c.replicas.Store(1)
	c.err.Store(new(error))
	return c
}

// Replicas returns how many replicas were alive when Redis last answered.
func (c *Census) Replicas() int { return int(c.replicas.Load()) }

// Err returns why the latest heartbeat failed, or nil. It tells of an outage
// even on a replica that gets no calls.
func (c *Census) Err() error { return *c.err.Load() }

// Run beats until ctx ends.
func (c *Census) Run(ctx context.Context) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = c.Beat(ctx) // Err keeps it
		}
	}
}

// Beat announces this replica and counts the others, once. It must not be
// called during Run.
func (c *Census) Beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RoundTripTimeout(c.store.options.Timeout))
	defer cancel()
	lifetime := heartbeatsKept * heartbeatInterval
	count, err := heartbeat.Run(ctx, c.store.client, []string{c.store.prefix + "replicas"}, c.id, lifetime.Milliseconds()).Int64()
	c.err.Store(&err)
	if err == nil {
		c.store.cluster.reached()
		copy(c.recent[1:], c.recent[:])
		c.recent[0] = count
		c.replicas.Store(slices.Max(c.recent[:]))
	}
	if err == nil && c.OnReset != nil {
		c.readResets(ctx)
	}
	return err
}
