package redisstore

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// failuresToOpen lets one cut connection pass without opening the breaker.
	failuresToOpen = 2
	probeInterval  = 200 * time.Millisecond
)

// breaker turns calls away at once while their Redis is down.
//
// It judges round trips, not calls, so a caller's short deadline or
// cancellation cannot open it. And it closes by a probe of its own: the usual
// half-open state would make real calls wait on a hung Redis.
type breaker struct {
	store    *Store
	shard    string
	open     atomic.Bool
	failures int // in a row; only the queue touches it
}

func (b *breaker) isOpen() bool { return b.open.Load() }

// record notes how a round trip went. The key is any that it carried.
func (b *breaker) record(err error, key string) {
	if err == nil {
		b.failures = 0
		b.store.cluster.reached()
		return
	}
	b.store.cluster.refresh()
	hung := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	if b.failures++; b.failures < failuresToOpen && !hung || b.store.ctx.Err() != nil {
		return
	}
	b.failures = 0
	b.open.Store(true)
	b.store.openBreakers.Add(1)
	b.store.options.OnHealth(b.shard, err)
	b.store.background.Go(func() { b.heal("{" + tagOf(key) + "}probe") })
}

func (b *breaker) heal(probeKey string) {
	for b.store.sleep(probeInterval) {
		if b.probe(probeKey) == nil {
			b.open.Store(false)
			b.store.openBreakers.Add(-1)
			b.store.options.OnHealth(b.shard, nil)
			return
		}
		b.store.cluster.refresh()
	}
}

// probe writes with the real script, because a full Redis, a replica and one
// that cannot run that script all answer PING.
//
// It goes to the master that calls for its key would go to. Routed by go-redis
// it could find the new one after a failover, and let calls back to the hung one.
func (b *breaker) probe(key string) error {
	s := b.store
	master := s.queueFor(s.ctx, key).master.Load()
	_, err := s.runDirectly(s.ctx, master, []ratelimit.Charge{{Key: key, Limit: checkLimit, Op: ratelimit.Set}})
	return err
}
