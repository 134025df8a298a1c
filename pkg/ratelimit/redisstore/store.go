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

// Reasons for which a call goes without Redis's answer.
var (
	ErrUnavailable = errors.New("redis is unavailable")
	ErrOverloaded  = errors.New("too many calls are waiting for redis")
	ErrTimeout     = errors.New("redis did not answer in time")
)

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
	lane    *lane
	// openBreakers counts the lanes whose Redis is down.
	openBreakers atomic.Int32
	// format1 is set while Redis may hold keys that only format 1 had.
	format1 atomic.Bool

	ctx   context.Context // ends at Close
	stop  context.CancelFunc
	lanes sync.WaitGroup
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
	if client, ok := client.(*redis.ClusterClient); ok {
		s.cluster = &cluster{store: s, client: client, lanes: map[string]*lane{}}
	}
	s.lane = s.openLane("")
	if options.Format1 {
		s.format1.Store(true)
		s.lanes.Go(s.watchFormat1)
	}
	return s
}

// Close stops the store. It leaves the client open.
func (s *Store) Close() {
	s.stop()
	s.lanes.Wait()
}

// Healthy reports whether no shard is known to be down.
func (s *Store) Healthy() bool { return s.openBreakers.Load() == 0 }

// Provisional reports whether results may show usage that is about to be given
// back, as on Redis Cluster.
func (s *Store) Provisional() bool { return s.cluster != nil }

// Spend implements [ratelimit.Store].
func (s *Store) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	switch {
	case len(charges) == 0:
		return nil, nil
	case len(charges) > ratelimit.MaxCharges:
		return nil, fmt.Errorf("%d charges in one request; the most is %d", len(charges), ratelimit.MaxCharges)
	}
	giveUp := s.giveUpTime(ctx)
	if s.cluster != nil {
		return s.cluster.spend(ctx, charges, giveUp)
	}
	return s.lane.spend(ctx, charges, giveUp)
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
