package redisstore

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// keyPrefix begins every key, after [Options.Prefix].
const keyPrefix = "tg1:"

// DefaultTimeout is the longest that a call waits for Redis unless told otherwise.
const DefaultTimeout = 250 * time.Millisecond

// MaxClockError is how far Redis's clock may be from [Options.Expected]. lua/clock.lua has it too.
const MaxClockError = 10 * time.Minute

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// Prefix goes before every key. It must hold no braces.
	Prefix string
	// Timeout is the longest that a call waits for Redis.
	Timeout time.Duration
	// OnHealth is called when a shard stops answering, and with a nil error when
	// it is back. The shard is "" except on Redis Cluster.
	OnHealth func(shard string, err error)
	// OnRoundTrip is called after each round trip, with how many calls it carried
	// and how long it took.
	OnRoundTrip func(calls int, took time.Duration, err error)
	// Expected is the true time, as far as the caller knows. While Redis's clock is more than [MaxClockError]
	// from it, Redis counts as down. If it is nil or returns the zero time, Redis's clock is trusted.
	Expected clock.Clock
	// Clock replaces Redis's clock, for tests. Leave it nil otherwise: replicas
	// agree on a limit only because they all go by Redis's time.
	Clock clock.Clock
}

// RoundTripTimeout returns how long Redis may take before it counts as down. It is
// far longer than a call waits, because giving up costs the connection, and a
// Redis that is merely busy must not get many new ones at once.
func RoundTripTimeout(callTimeout time.Duration) time.Duration {
	return max(time.Second, 2*callTimeout)
}

// Store is a [ratelimit.Store] that keeps usage in Redis.
type Store struct {
	client  redis.UniversalClient
	cluster *cluster // nil unless client is a *redis.ClusterClient
	options Options
	prefix  string
	// queue takes all calls, or on Redis Cluster those whose shard is not known.
	queue    *queue
	endpoint endpoint
	// checkMu is held during a [Store.Check]. It guards checkedConnection, the
	// number of the connection at which the last one succeeded.
	checkMu           sync.Mutex
	checkedConnection uint64
	// openBreakers counts the queues whose Redis is down.
	openBreakers atomic.Int32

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
	s.queue = s.startQueue("")
	if s.cluster == nil {
		client.AddHook(&s.endpoint)
		s.background.Go(s.watchEndpoint)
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

// chargeBuffers holds a *[]ratelimit.Charge for each Spend to copy its charges into.
var chargeBuffers = sync.Pool{New: func() any { return new([]ratelimit.Charge) }}

// Spend implements [ratelimit.Store].
func (s *Store) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	if len(charges) == 0 {
		return nil, nil
	}
	if err := model.ValidateCharges(charges); err != nil {
		return nil, ratelimit.NotSent(err, charges)
	}

	// A call can outlast Spend in its queue, so the queue gets a copy of the charges.
	buffer := chargeBuffers.Get().(*[]ratelimit.Charge)
	*buffer = model.AppendCopies((*buffer)[:0], charges)
	results, err := s.spend(ctx, *buffer, s.callDeadline(ctx))
	if err != nil {
		return nil, err // the copy may still be in use, so it is left to the garbage collector
	}
	chargeBuffers.Put(buffer)

	s.announceResets(ctx, charges, results)
	return results, nil
}

// spend sends a request whole if it can, and otherwise in parts. If it returns
// no error, no queue holds the charges any more.
func (s *Store) spend(ctx context.Context, charges []ratelimit.Charge, deadline time.Time) ([]ratelimit.Result, error) {
	if !s.Split() || haveOneTag(charges) {
		q := s.queueFor(ctx, charges[0].Key)
		results, err := q.enqueue(&call{ctx: ctx, charges: charges, deadline: deadline}).await()
		if !errors.Is(err, errMustSplit) {
			return results, err
		}
	}
	return s.spendSplit(ctx, charges, deadline)
}

// sleep waits for a duration or for Close, and reports whether the store is still open.
func (s *Store) sleep(duration time.Duration) bool {
	select {
	case <-s.ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// givenTimes are the times that a script gets. Each is 0 if there is none.
type givenTimes struct {
	// test replaces Redis's time, and expected is what Redis's is checked against.
	test, expected ratelimit.Time
}

func (s *Store) givenTimes() (given givenTimes) {
	if s.options.Clock != nil {
		given.test = ratelimit.TimeOf(s.options.Clock.Now())
	}
	if s.options.Expected == nil {
		return given
	}
	if expected := s.options.Expected.Now(); !expected.IsZero() {
		given.expected = ratelimit.TimeOf(expected)
	}
	return given
}

func (g givenTimes) appendTo(b []byte) []byte {
	return appendDoubles(b, int64(g.test), int64(g.expected))
}

// callDeadline returns when a call stops waiting for Redis. It leaves enough of
// ctx's deadline for the caller to decide without Redis, and to answer.
func (s *Store) callDeadline(ctx context.Context) time.Time {
	now, wait := time.Now(), s.options.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		margin := min(left/2, 5*time.Millisecond+left/20)
		wait = min(wait, left-margin)
	}
	return now.Add(wait)
}
