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
	// failuresToOpen is 2, so that one cut connection does not open the breaker.
	failuresToOpen = 2
	probeInterval  = 200 * time.Millisecond
)

// breaker is a queue's circuit breaker. While it is open, calls fail at once.
//
// It counts failed round trips, not calls, so a caller's short deadline or
// cancellation cannot open it. It closes after a probe of its own: the usual
// half-open state would make real calls wait on a hung Redis.
type breaker struct {
	store *Store
	shard string
	open  atomic.Bool
	// failures counts the failed round trips in a row. Only the queue's goroutine uses it.
	failures int
}

func (b *breaker) isOpen() bool { return b.open.Load() }

// record takes the result of a round trip. With an error, key is one of the keys that failed.
func (b *breaker) record(err error, key string) {
	if err == nil {
		b.failures = 0
		b.store.cluster.markMapped()
		return
	}
	b.store.cluster.reloadSlots()
	b.failures++
	hung := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	down := hung || b.failures >= failuresToOpen
	storeClosed := b.store.ctx.Err() != nil
	if !down || storeClosed {
		return
	}
	b.failures = 0
	b.open.Store(true)
	b.store.openBreakers.Add(1)
	b.store.options.OnHealth(b.shard, err)
	b.store.background.Go(func() { b.closeWhenHealthy("{" + tagOf(key) + "}probe") })
}

// closeWhenHealthy probes until Redis answers, and then closes the breaker.
func (b *breaker) closeWhenHealthy(probeKey string) {
	for b.store.sleep(probeInterval) {
		err := b.probe(probeKey)
		if err == nil {
			b.open.Store(false)
			b.store.openBreakers.Add(-1)
			b.store.options.OnHealth(b.shard, nil)
			return
		}
		b.store.cluster.reloadSlots()
	}
}

// probe writes with the real script, because a full Redis, a replica and one
// that cannot run that script all answer PING.
//
// It goes to the master that calls for its key would go to. If go-redis routed it,
// it could find the new master after a failover, and let calls back to the hung one.
func (b *breaker) probe(key string) error {
	s := b.store
	master := s.queueFor(s.ctx, key).master.Load()
	_, err := s.runDirectly(s.ctx, master, []ratelimit.Charge{{Key: key, Limit: checkLimit, Op: ratelimit.Set}})
	return err
}
