package plans

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// redisKey returns the key of the value that has a charge's usage.
func redisKey(c ratelimit.Charge) string { return "tg1:" + cmp.Or(c.SharedKey, c.Key) }

// expiryMargin covers the rounding of a time to live. A slow reply only makes an expiry seem later.
const expiryMargin = 5 * time.Millisecond

// expiringStore is a Redis store whose keys expire on the test's clock. Redis
// follows its own, so a key that is set to expire too early would otherwise stay.
type expiringStore struct {
	ratelimit.Store
	server redis.UniversalClient
	now    func() time.Time
	// checked is when each key's expiry was last read. Once for each time is enough.
	checked map[string]time.Time
}

func (s *expiringStore) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	if err := s.deleteExpired(ctx, charges); err != nil {
		return nil, err
	}
	return s.Store.Spend(ctx, charges)
}

// deleteExpired reads all expiries in one round trip, which keeps the tests short.
func (s *expiringStore) deleteExpired(ctx context.Context, charges []ratelimit.Charge) error {
	pipeline := s.server.Pipeline()
	timesToLive := map[string]*redis.DurationCmd{}
	for _, charge := range charges {
		key := redisKey(charge)
		if !s.checked[key].Equal(s.now()) {
			s.checked[key] = s.now()
			timesToLive[key] = pipeline.PTTL(ctx, key)
		}
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return err
	}
	const missing, neverExpires = -2, -1
	for key, reply := range timesToLive {
		expiry := time.Now().Add(reply.Val())
		switch {
		case reply.Val() == missing:
		case reply.Val() == neverExpires:
			return fmt.Errorf("%s never expires", key)
		case s.now().After(expiry.Add(expiryMargin)):
			pipeline.Del(ctx, key)
		}
	}
	_, err := pipeline.Exec(ctx)
	return err
}

// With a wrong redisKey nothing would expire, and the other tests would still pass.
func TestKeysExpireOnTheTestsClock(t *testing.T) {
	t.Parallel()
	clock := storetest.NewClock()
	server := rig.StartRedis(t)
	store := onRedis(server.Client)(t, clock.Now)
	under := load(t, configWith(limit{algorithm: tokenBucket, size: 5, rate: 1}))
	charges := under.charges(t, "client", request{[]target{reads}, 5})
	storetest.Spend(t.Context(), t, store, charges...)
	key := redisKey(charges[0])

	clock.Set(server.Expiry(key).Add(time.Hour))
	rig.Must(t, store.(*expiringStore).deleteExpired(t.Context(), charges))
	if server.Do("EXISTS", key) != "0" {
		t.Errorf("%s has outlived its expiry", key)
	}
}
