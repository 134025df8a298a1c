// Package redisstore is the [ratelimit.Store] that replicas share. It spends
// with one atomic script, on Redis's clock, and never charges a request twice.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// keyPrefix begins every key, after [Options.Prefix].
const keyPrefix = "tg1:"

// DefaultTimeout is the longest that a call waits for Redis unless told otherwise.
const DefaultTimeout = 250 * time.Millisecond

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// Prefix goes before every key. It must hold no braces.
	Prefix string
	// Timeout is the longest that a call waits for Redis.
	Timeout time.Duration
	// OnHealth hears when a shard stops answering, and with a nil error when it
	// is back. The shard is "" except on Redis Cluster.
	OnHealth func(shard string, err error)
	// OnRoundTrip hears of each round trip: how many calls it carried and how
	// long it took.
	OnRoundTrip func(calls int, took time.Duration, err error)
	// Format1 takes over the usage that Redis holds in format 1, for as long as it has any.
	Format1 bool
	// Now replaces Redis's clock, for tests.
	Now func() time.Time
}

// RoundTripTimeout is how long Redis may take before it counts as down. It is
// far longer than a call waits, because giving up costs the connection, and a
// Redis that is merely busy must not be met with a storm of new ones.
func RoundTripTimeout(callTimeout time.Duration) time.Duration {
	return max(time.Second, 2*callTimeout)
}

// Store spends in Redis. An idle store sends a call at once; calls that arrive
// during a round trip share the next one.
type Store struct {
	client  redis.UniversalClient
	cluster *cluster // nil unless client is a *redis.ClusterClient
	options Options
	prefix  string
	// queue takes all calls, or on Redis Cluster those whose shard is not known.
	queue    *queue
	endpoint endpoint
	// checking is held during a [Store.Check]. checked is the connection at which the last one succeeded.
	checking sync.Mutex
	checked  uint64
	// openBreakers counts the queues whose Redis is down.
	openBreakers atomic.Int32
	// format1 is set while Redis may hold keys that only format 1 had.
	format1 atomic.Bool

	ctx        context.Context // ends at Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a store on a plain, Sentinel or Cluster client, which should have
// ContextTimeoutEnabled set. It does not wait for Redis to be up.
func New(client redis.UniversalClient, options Options) *Store {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	if options.OnHealth == nil {
		options.OnHealth = func(string, error) {}
	}
	if options.OnRoundTrip == nil {
		options.OnRoundTrip = func(int, time.Duration, error) {}
	}
	s := &Store{client: client, options: options, prefix: options.Prefix + keyPrefix}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.endpoint.changed = make(chan struct{}, 1)
	s.endpoint.connection.Store(1)
	if clusterClient, ok := client.(*redis.ClusterClient); ok {
		s.cluster = &cluster{store: s, client: clusterClient}
	}
	s.queue = s.openQueue("")
	if s.cluster == nil {
		client.AddHook(&s.endpoint)
		s.background.Go(s.watchEndpoint)
	}
	if options.Format1 {
		s.format1.Store(true)
		s.background.Go(s.watchFormat1)
	}
	return s
}

// Close stops the store. It leaves the client open.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
}

// Healthy reports whether no shard is known to be down.
func (s *Store) Healthy() bool { return s.openBreakers.Load() == 0 }

// Spend implements [ratelimit.Store].
func (s *Store) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	switch {
	case len(charges) == 0:
		return nil, nil
	case len(charges) > ratelimit.MaxCharges:
		cause := fmt.Errorf("%d charges in one request; the most is %d", len(charges), ratelimit.MaxCharges)
		return nil, ratelimit.NotSent(cause, charges)
	}
	results, err := s.spend(ctx, charges, s.giveUpTime(ctx))
	if err == nil {
		s.announceResets(ctx, charges, results)
	}
	return results, err
}

func (s *Store) spend(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ([]ratelimit.Result, error) {
	if !s.Split() || oneTag(charges) {
		results, err := s.queueFor(ctx, charges[0].Key).enqueue(ctx, charges, giveUp).await()
		if !errors.Is(err, errMustSplit) {
			return results, err
		}
	}
	return s.spendSplit(ctx, charges, giveUp)
}

// sleep reports whether the store is still open afterwards.
func (s *Store) sleep(duration time.Duration) bool {
	select {
	case <-s.ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// testTime is 0 unless a test has replaced Redis's clock.
func (s *Store) testTime() ratelimit.Time {
	if s.options.Now == nil {
		return 0
	}
	return ratelimit.TimeOf(s.options.Now())
}

// giveUpTime leaves enough of ctx's deadline to decide without Redis and answer.
func (s *Store) giveUpTime(ctx context.Context) time.Time {
	now, wait := time.Now(), s.options.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		margin := min(left/2, 5*time.Millisecond+left/20)
		wait = min(wait, left-margin)
	}
	return now.Add(wait)
}
