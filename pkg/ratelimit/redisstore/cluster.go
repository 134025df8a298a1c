package redisstore

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// cluster spreads calls over Redis Cluster. Each shard has its own queue, so
// one that is down holds up no other. A call in the wrong queue is redirected.
type cluster struct {
	store  *Store
	client *redis.ClusterClient
	// mapped is set once go-redis has a slot map. Before that, asking it for a
	// key's shard would make every caller fetch one.
	mapped atomic.Bool
	// queues holds a *queue for each master's address. addMu is held to add one.
	queues sync.Map
	addMu  sync.Mutex
}

// markMapped records that a command has succeeded, so go-redis has a slot map. The cluster may be nil.
func (c *cluster) markMapped() {
	if c != nil && !c.mapped.Load() {
		c.mapped.Store(true)
	}
}

// reloadSlots has go-redis look for a shard's new master, in the background. The cluster may be nil.
func (c *cluster) reloadSlots() {
	if c != nil {
		c.client.ReloadState(c.store.ctx)
	}
}

// queueFor returns the queue of a key's shard.
func (s *Store) queueFor(ctx context.Context, key string) *queue {
	c := s.cluster
	if c == nil || !c.mapped.Load() {
		return s.queue
	}
	master, err := c.client.MasterForKey(ctx, tagOf(key))
	if err != nil {
		return s.queue
	}
	q := c.queueAt(master.Options().Addr)
	if q.master.Load() != master {
		q.master.Store(master)
	}
	return q
}

// queueAt returns the queue of a master's address, and starts it if there is none yet.
func (c *cluster) queueAt(shard string) *queue {
	if q, found := c.queues.Load(shard); found {
		return q.(*queue)
	}
	c.addMu.Lock()
	defer c.addMu.Unlock()
	q, found := c.queues.Load(shard)
	if !found {
		q = c.store.startQueue(shard)
		c.queues.Store(shard, q)
	}
	return q.(*queue)
}
