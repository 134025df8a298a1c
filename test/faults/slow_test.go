package faults

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// startFleet starts replicas, and waits until each counts them all.
func startFleet(t *testing.T, size int, url string, args ...string) (fleet []*rig.Tollgate) {
	for range size {
		fleet = append(fleet, startReplica(t, url, args...))
	}
	for _, replica := range fleet {
		rig.Eventually(t, "all replicas count", func() bool { return replica.Metric("tollgate_replicas") == float64(size) })
	}
	return fleet
}

// flood keeps calls in flight on all replicas until Redis has everything that
// they admitted, and still refuses. It returns how many were admitted.
func flood(t *testing.T, fleet []*rig.Tollgate, inFlight int, descriptor string) int64 {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var callers []*rig.Caller
	for _, replica := range fleet {
		callers = append(callers, rig.Dial(t, replica.GRPCAddr))
	}
	var admitted, refused atomic.Int64
	var over atomic.Bool
	var workers sync.WaitGroup
	request := rig.Request("api", descriptor)
	for i := range inFlight {
		workers.Go(func() {
			for !over.Load() {
				response, err := callers[i%len(callers)].ShouldRateLimit(ctx, request)
				switch {
				case err != nil:
					t.Error(err)
					over.Store(true)
				case rig.Admitted(response):
					admitted.Add(1)
				default:
					refused.Add(1)
					time.Sleep(time.Duration(inFlight) * 200 * time.Microsecond) // spares the machine
				}
			}
		})
	}
	backlogKeys := func() (keys float64) {
		for _, replica := range fleet {
			keys += replica.Metric("tollgate_backlog_keys")
		}
		return keys
	}
	// No signal says that no more will be admitted. A second stands for it in which
	// there is no backlog, and calls are made, and all of them are refused.
	for !over.Load() {
		settled := backlogKeys() == 0
		admittedBefore, refusedBefore := admitted.Load(), refused.Load()
		time.Sleep(time.Second)
		onlyRefused := admitted.Load() == admittedBefore && refused.Load() > refusedBefore
		if settled && onlyRefused && backlogKeys() == 0 {
			over.Store(true)
		}
	}
	workers.Wait()
	return admitted.Load()
}

func expectNearQuota(t *testing.T, fleet []*rig.Tollgate, admitted, quota int64) {
	t.Helper()
	most := quota * 101 / 100
	if len(fleet) > 1 {
		most = quota * 110 / 100
	}
	var degraded float64
	for _, replica := range fleet {
		degraded += replica.Metric("tollgate_degraded_requests_total")
	}
	t.Logf("admitted %d of %d; %v calls were decided without Redis", admitted, quota, degraded)
	if admitted < quota*98/100 || admitted > most {
		t.Errorf("admitted %d of a quota of %d", admitted, quota)
	}
}

func TestADistantRedisGivesTheQuota(t *testing.T) {
	t.Parallel()
	for _, roundTrip := range []time.Duration{160 * time.Millisecond, 300 * time.Millisecond} {
		for _, size := range []int{1, 3} {
			t.Run(fmt.Sprint(roundTrip, " from ", size, " replicas"), func(t *testing.T) {
				t.Parallel()
				proxy := rig.StartProxy(t, rig.StartRedis(t).Addr)
				fleet := startFleet(t, size, "redis://"+proxy.Addr)
				proxy.SetRoundTrip(roundTrip)
				expectNearQuota(t, fleet, flood(t, fleet, 120, "thousand=1"), 1000)
				fleet[0].WaitForLog("calls are decided without Redis")
			})
		}
	}
}

func TestALateAnswersChargeIsGivenBack(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartRedis(t).Addr)
	caller := rig.Dial(t, startReplica(t, "redis://"+proxy.Addr, "--on-store-failure=deny").GRPCAddr)
	proxy.SetRoundTrip(300 * time.Millisecond)
	var admitted atomic.Int64
	var workers sync.WaitGroup
	for range 100 {
		workers.Go(func() {
			for range 8 {
				response, err := caller.ShouldRateLimit(t.Context(), rig.Request("api", "thousand=1"))
				if err != nil {
					t.Error(err)
				} else if rig.Admitted(response) { // on a busy machine, an answer can beat its timer
					admitted.Add(1)
				}
			}
		})
	}
	workers.Wait()
	proxy.SetRoundTrip(0)
	if admitted.Load() > 400 {
		t.Fatalf("%d of 800 calls were admitted", admitted.Load())
	}
	rig.Eventually(t, "only admitted calls are charged", func() bool { return remaining(t, caller, "thousand=1") == 1000-admitted.Load() })
}

// spendAll calls until it is refused, and returns how often it was admitted and that refusal.
func spendAll(caller *rig.Caller, descriptor string) (admitted int64, refusal *rlsv3.RateLimitResponse) {
	for {
		if refusal = caller.Ask("api", descriptor); !rig.Admitted(refusal) {
			return admitted, refusal
		}
		admitted++
	}
}

// failWrites starts an outage in which no call's fate is unknown, and returns what ends it.
func failWrites(redis *rig.Redis) (mend func()) {
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	return func() { redis.Do("CONFIG", "SET", "maxmemory", "0") }
}

func TestAShareSpentInAnOutageIsChargedAfterIt(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	fleet := startFleet(t, 2, redis.URL())
	one, other := rig.Dial(t, fleet[0].GRPCAddr), rig.Dial(t, fleet[1].GRPCAddr)
	mend := failWrites(redis)
	admitted, refusal := spendAll(one, "thousand=1")
	if admitted != 500 {
		t.Errorf("one of two replicas admitted %d of 1000", admitted)
	}
	wait := -1
	for _, header := range refusal.ResponseHeadersToAdd {
		if header.Key == "retry-after" {
			wait, _ = strconv.Atoi(header.Value)
		}
	}
	if wait < 1 || wait > 5 {
		t.Errorf("the client is told to wait %d s, though the other replica has room", wait)
	}

	mend()
	awaitEmptyBacklog(t, fleet...)
	if left := remaining(t, other, "thousand=1"); left != 500 {
		t.Errorf("Redis has %d left, want 500", left)
	}
}

func TestWhatIsAllowedInAnOutageIsChargedAfterIt(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	replica := startReplica(t, redis.URL(), "--on-store-failure=allow")
	caller := rig.Dial(t, replica.GRPCAddr)
	mend := failWrites(redis)
	for range 70 {
		caller.Ask("api", "thousand=1")
	}
	mend()
	awaitEmptyBacklog(t, replica)
	if left := remaining(t, caller, "thousand=1"); left != 930 {
		t.Errorf("Redis has %d left, want 930", left)
	}
}

func TestAReplicaLearnsOfAResetThroughAnother(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	fleet := startFleet(t, 2, redis.URL())
	caller := rig.Dial(t, fleet[0].GRPCAddr)
	spendAll(caller, "quota=1")
	awaitEmptyBacklog(t, fleet...)
	reset := fleet[1].Admin("PUT", "/domains/api/usage", `{"entries": [{"key": "quota", "value": "1"}], "used": 100}`)
	if reset.Status != 200 {
		t.Fatal(reset)
	}
	// Only the first replica is then left to send heartbeats.
	fleet[1].Signal(syscall.SIGSTOP)
	beats := redis.Calls("zcard")
	rig.Eventually(t, "the replica has read the announcement", func() bool { return redis.Calls("zcard") >= beats+3 })
	replicas := int64(fleet[0].Metric("tollgate_replicas"))
	redis.Kill()
	if admitted, _ := spendAll(caller, "quota=1"); admitted != 200/replicas && admitted != 200 {
		t.Errorf("admitted %d of the 200 that the reset left to %d replicas", admitted, replicas)
	}
}
