package redisstore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func streams(size uint64) ratelimit.Limit {
	return ratelimit.Limit{Algorithm: ratelimit.Concurrent, Size: size, Lease: 5 * time.Minute}
}

func TestThreeReplicasOpenExactlyTheLimitOfLeases(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	var replicas []ratelimit.Store
	for range 3 {
		replicas = append(replicas, open(t, dial(t, server.Addr), redisstore.Options{}))
	}
	admitted := race(t, replicas, 10, func(int) []ratelimit.Charge { return []ratelimit.Charge{streams(300).Charge("a", 1)} })
	if admitted != 300 {
		t.Errorf("opened %d leases of a limit of 300", admitted)
	}
}

// A call reads and writes the whole value, so the value's size bounds its work.
func TestAHundredThousandLeasesTakeAKilobyte(t *testing.T) {
	t.Parallel()
	clock := storetest.NewClock()
	server := rig.StartRedis(t)
	store := open(t, server.Client, redisstore.Options{Clock: clock.Now})
	for range 250 {
		clock.Advance(time.Second)
		storetest.Spend(t.Context(), t, store, slices.Repeat([]ratelimit.Charge{streams(100_000).Charge("a", 100)}, 4)...)
	}
	open := used(t, store, streams(100_000).Charge("a", 0))
	stored := len(server.Client.Get(t.Context(), "tg1:a").Val())
	if open != 100_000 || stored > 1200 {
		t.Errorf("%d leases are open, in %d bytes", open, stored)
	}

	clock.Advance(time.Hour / 2)
	for _, want := range []uint32{100_000, 0} {
		if result := storetest.Spend(t.Context(), t, store, streams(100_000).Charge("a", 1))[0]; result.Expired != want {
			t.Errorf("%d leases were counted as expired, want %d", result.Expired, want)
		}
	}
}
