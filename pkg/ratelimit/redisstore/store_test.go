package redisstore_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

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
	return store
}

// dial returns a client with go-redis's default retries.
func dial(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// slow is a charge of 1 on a bucket that refills nothing within a test.
func slow(key string, capacity uint32) ratelimit.Charge {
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
				if ratelimit.Wait(charges, results) == 0 {
					admitted.Add(1)
				}
			}
		})
	}
	racers.Wait()
	return int(admitted.Load())
}

func conform(t *testing.T, client redis.UniversalClient) {
	storetest.Run(t, func(t *testing.T, now func() time.Time) ratelimit.Store {
		return open(t, client, redisstore.Options{Prefix: rand.Text(), Now: now})
	})
}

func TestConforms(t *testing.T) {
	t.Parallel()
	conform(t, rig.StartRedis(t).Client)
}

func randomCharge(dice storetest.Dice, key string, limit ratelimit.Limit) ratelimit.Charge {
	c := ratelimit.Charge{Key: key, Limit: limit, Cost: dice.Cost(limit)}
	switch dice.IntN(20) {
	case 0:
		c.Op = ratelimit.Refund
	case 1:
		c.Op = ratelimit.Set
	case 2:
		c.Cost = 0
	case 3:
		c.Cost = math.MaxUint64 >> dice.IntN(64)
	case 4, 5:
		c.Cost, c.Overdraft = 3*c.Cost, ratelimit.Overdraft(1+dice.IntN(2))
	case 6:
		c.Shadow = true
	}
	return c
}

// Results come from Go on both stores, but from what the Lua wrote on one.
func TestAgreesWithMemoryOnRandomCalls(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	for seed := range uint64(60) {
		var clock storetest.Clock
		dice := storetest.NewDice(seed)
		inRedis := open(t, server.Client, redisstore.Options{Now: clock.Now})
		inMemory := ratelimit.NewMemory(ratelimit.MemoryOptions{Now: clock.Now})
		limits := []ratelimit.Limit{dice.Limit(), dice.Limit(), dice.Limit()}
		for call := range 80 {
			clock.Advance(dice.Pause(limits[0]))
			if i := dice.IntN(30); i < len(limits) {
				limits[i] = dice.Resize(limits[i])
			}
			var charges []ratelimit.Charge
			pools := dice.IntN(4) == 0
			for n := range 1 + dice.IntN(4) {
				i := dice.IntN(len(limits))
				c := randomCharge(dice, fmt.Sprint(seed, i), limits[i])
				if pools && c.Op == ratelimit.Spend && !c.Shadow {
					c.Pool = uint16([]int{0, 1, 1, 2}[n])
				}
				charges = append(charges, c)
				expireAsOf(t, server, "tg1:"+c.Key, clock.Now())
			}
			got, want := storetest.Spend(t.Context(), t, inRedis, charges...), storetest.Spend(t.Context(), t, inMemory, charges...)
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("seed %d, call %d, charge %+v:\n redis %+v\nmemory %+v", seed, call, charges[i], got[i], want[i])
				}
			}
		}
	}
}

// expireAsOf does what Redis would if its clock were the test's.
func expireAsOf(t *testing.T, server *rig.Redis, key string, now time.Time) {
	expiry, err := server.Client.Do(t.Context(), "PEXPIRETIME", key).Int64()
	rig.Must(t, err)
	if expiry == -1 {
		t.Fatalf("%s never expires", key)
	}
	if expiry > 0 && now.UnixMilli() > expiry {
		server.Do("DEL", key)
	}
}

func TestStateExpiresWhenItIsFreshAgain(t *testing.T) {
	t.Parallel()
	var clock storetest.Clock
	server := rig.StartRedis(t)
	store := open(t, server.Client, redisstore.Options{Now: clock.Now})
	hour := ratelimit.Window{Unit: ratelimit.Hour, Count: 1}
	for limit, want := range map[ratelimit.Limit]time.Duration{
		{Size: 10, PerSecond: 1.0 / 86400}:                           5 * 24 * time.Hour,
		{Size: 10, Algorithm: ratelimit.FixedWindow, Window: hour}:   time.Hour,
		{Size: 10, Algorithm: ratelimit.SlidingWindow, Window: hour}: 2 * time.Hour,
	} {
		storetest.Spend(t.Context(), t, store, ratelimit.Charge{Key: limit.String(), Limit: limit, Cost: 5})
		expiry, err := server.Client.Do(t.Context(), "PEXPIRETIME", "tg1:"+limit.String()).Int64()
		rig.Must(t, err)
		if got := time.UnixMilli(expiry).Sub(storetest.Start); got < want || got > want+time.Millisecond {
			t.Errorf("%v expires after %v, want %v", limit, got, want)
		}
	}
}

func TestReadsFormat1(t *testing.T) {
	t.Parallel()
	var clock storetest.Clock
	server := rig.StartRedis(t)
	store := open(t, server.Client, redisstore.Options{Now: clock.Now})
	const start = "\x0e\xe9\x32\x81\x3f\x60\x00"
	for value, want := range map[string]uint64{
		start + "\x00\x00\x6a\xcf\xc0":                                          7,
		start + "\x00\x00\x00\x00\x98\x96\x80" + "\x00\x00\x00\x00\x1e\x84\x80": 12,
		"not ours": 0,
	} {
		server.Do("SET", "tg1:a", value)
		charge := slow("a", 10)
		charge.Overdraft = ratelimit.AlwaysOverdraw
		storetest.Spend(t.Context(), t, store, charge)
		if got := used(t, store, charge); got != want+1 {
			t.Errorf("%q plus 1 is a usage of %d, want %d", value, got, want+1)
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
