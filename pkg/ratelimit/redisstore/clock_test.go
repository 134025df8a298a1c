package redisstore_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestLimitsGoByTheExpectedTimeOnlyIfRedisIsFarFromIt(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	server := rig.StartRedis(t)
	monthly, _ := ratelimit.NewFixedWindow(2, 1, ratelimit.Month)
	for redisAhead, isReplaced := range map[time.Duration]bool{0: false, 40 * day: true, 3 * 365 * day: true, -40 * day: true} {
		expected := clock.NewManual(time.Now().Add(-redisAhead))
		store := open(t, dial(t, server.Addr), redisstore.Options{Prefix: redisAhead.String(), Expected: expected.Now})
		storetest.Spend(t.Context(), t, store, monthly.Charge("{a}", 1))
		result := storetest.Spend(t.Context(), t, store, monthly.Charge("{a}", 1))[0]
		if result.Used != 2 || (result.At == ratelimit.TimeOf(expected.Now())) != isReplaced {
			t.Errorf("with Redis %v ahead, got %+v", redisAhead, result)
		}
		if ttl := server.Client.PTTL(t.Context(), redisAhead.String()+"tg1:{a}").Val(); ttl <= 0 || ttl > 32*day {
			t.Errorf("with Redis %v ahead, the count is kept for %v", redisAhead, ttl)
		}
	}
}
