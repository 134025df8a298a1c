package redisstore_test

import (
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// open returns a store that, unless told otherwise, waits out a busy machine.
func open(t *testing.T, client redis.UniversalClient, options redisstore.Options) *redisstore.Store {
	if options.Timeout == 0 {
		options.Timeout = time.Minute
	}
	store := redisstore.New(client, options)
	t.Cleanup(store.Close)
	rig.Must(t, store.Check(t.Context()))
	return store
}

// dial returns a client with go-redis's default retries.
func dial(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// slow is a charge of 1 on a bucket that refills nothing within a test.
func slow(key string, capacity uint64) ratelimit.Charge {
	return ratelimit.Charge{Key: key, Limit: ratelimit.Limit{Size: capacity, PerSecond: 1.0 / 86400}, Cost: 1}
}

func used(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) uint64 {
	t.Helper()
	charge.Cost = 0
	return storetest.Spend(t.Context(), t, store, charge)[0].Used
}

// race makes calls from 16 goroutines on each store, and counts those admitted.
func race(t *testing.T, stores []ratelimit.Store, callsEach int, request func(racer int) []ratelimit.Charge) int {
	var admitted atomic.Int64
	var racers sync.WaitGroup
	for racer := range 16 * len(stores) {
		racers.Go(func() {
			for range callsEach {
				charges := request(racer)
				results, err := stores[racer%len(stores)].Spend(t.Context(), charges)
				if err != nil {
					t.Error(err)
					return
				}
				if ratelimit.RetryAfter(charges, results) == 0 {
					admitted.Add(1)
				}
			}
		})
	}
	racers.Wait()
	return int(admitted.Load())
}

func conform(t *testing.T, client redis.UniversalClient) {
	newStore := func(t *testing.T, now clock.Clock) ratelimit.Store {
		return open(t, client, redisstore.Options{Prefix: rand.Text(), Clock: now})
	}
	storetest.Run(t, newStore)
	storetest.RunFloors(t, newStore)
}

func TestConforms(t *testing.T) {
	t.Parallel()
	conform(t, rig.StartRedis(t).Client)
}

func TestStateExpiresWhenItIsFreshAgain(t *testing.T) {
	t.Parallel()
	clock := storetest.NewClock()
	server := rig.StartRedis(t)
	store := open(t, server.Client, redisstore.Options{Clock: clock.Now})
	hour := ratelimit.Window{Unit: ratelimit.Hour, Count: 1}
	for limit, want := range map[ratelimit.Limit]time.Duration{
		{Size: 10, PerSecond: 1.0 / 86400}:                           5 * 24 * time.Hour,
		{Size: 10, Algorithm: ratelimit.FixedWindow, Window: hour}:   time.Hour,
		{Size: 10, Algorithm: ratelimit.SlidingWindow, Window: hour}: 2 * time.Hour,
	} {
		storetest.Spend(t.Context(), t, store, ratelimit.Charge{Key: limit.String(), Limit: limit, Cost: 5})
		if got := server.Expiry("tg1:" + limit.String()).Sub(storetest.Start); got.Round(time.Minute) != want {
			t.Errorf("%v expires after %v, want %v", limit, got, want)
		}
	}
}

func TestThreeReplicasAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	var replicas []ratelimit.Store
	for range 3 {
		replicas = append(replicas, open(t, dial(t, server.Addr), redisstore.Options{}))
	}
	admitted := race(t, replicas, 150, func(int) []ratelimit.Charge { return []ratelimit.Charge{slow("a", 5000)} })
	if admitted != 5000 {
		t.Errorf("admitted %d of a limit of 5000", admitted)
	}
}

func TestCallsShareRoundTrips(t *testing.T) {
	t.Parallel()
	var roundTrips atomic.Int64
	store := open(t, rig.StartRedis(t).Client, redisstore.Options{
		OnRoundTrip: func(int, time.Duration, error) { roundTrips.Add(1) },
	})
	admitted := race(t, []ratelimit.Store{store}, 100, func(racer int) []ratelimit.Charge {
		return []ratelimit.Charge{slow(fmt.Sprint(racer), 50), slow("shared", 5000)}
	})
	if admitted != 800 || used(t, store, slow("shared", 5000)) != 800 {
		t.Errorf("admitted %d and charged %d, want 800", admitted, used(t, store, slow("shared", 5000)))
	}
	if roundTrips.Load() >= 1600 {
		t.Errorf("1600 racing calls took %d round trips", roundTrips.Load())
	}
}
