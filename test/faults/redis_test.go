package faults

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestFaultsOfOneRedis(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ cause, mend func(*testing.T, *rig.Redis) }{
		"killed": {
			func(_ *testing.T, r *rig.Redis) { r.Kill() },
			func(_ *testing.T, r *rig.Redis) { r.Start() },
		},
		"restarted": {
			func(_ *testing.T, r *rig.Redis) { r.Do("CONFIG", "SET", "save", "3600 1"); r.Stop() },
			func(_ *testing.T, r *rig.Redis) { r.Start() },
		},
		"hung": {
			func(_ *testing.T, r *rig.Redis) { r.Signal(syscall.SIGSTOP) },
			func(_ *testing.T, r *rig.Redis) { r.Signal(syscall.SIGCONT) },
		},
		"out of memory": {
			func(_ *testing.T, r *rig.Redis) { r.Do("CONFIG", "SET", "maxmemory", "1") },
			func(_ *testing.T, r *rig.Redis) { r.Do("CONFIG", "SET", "maxmemory", "0") },
		},
		"demoted to a replica": {
			func(t *testing.T, r *rig.Redis) { r.Do("REPLICAOF", "127.0.0.1", rig.Port(rig.FreeAddr(t))) },
			func(_ *testing.T, r *rig.Redis) { r.Do("REPLICAOF", "NO", "ONE") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := rig.StartRedis(t)
			replica := startReplica(t, redis.URL())
			load := startLoad(t, replica)
			fault.cause(t, redis)
			load.awaitOutage()
			replica.WaitForLog("Redis is down")
			if replica.Get("/readyz").Status != 200 || replica.Get("/healthcheck").Status != 200 ||
				replica.Metric("tollgate_redis_up") != 0 || replica.Metric("tollgate_degraded_requests_total") == 0 {
				t.Error("the replica should be ready and alive, and its metrics should show the outage")
			}
			fault.mend(t, redis)
			if name == "killed" {
				load.finishAfterDataLoss()
			} else {
				load.finish()
			}
		})
	}
}

func TestConnectionsCutMidReply(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartRedis(t).Addr)
	load := startLoad(t, startReplica(t, "redis://"+proxy.Addr))
	for cuts := range 10 {
		proxy.CutNextReply("tg1:{")
		rig.Eventually(t, "a reply is cut", func() bool { return proxy.Cuts() > cuts })
	}
	load.finish()
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "hung": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := rig.StartSentinel(t)
			load := startLoad(t, startReplica(t, group.Sentinel.URL()+"?master_name=main", "--redis-mode=sentinel"))
			rig.Eventually(t, "the replica follows", func() bool { return group.Replica.Do("DBSIZE") == group.Master.Do("DBSIZE") })
			group.Master.Signal(signal)
			load.awaitOutage()
			load.finishAfterFailover()
			if rig.Admitted(load.caller.Ask("api", "spent=1")) {
				t.Error("usage did not reach the new master")
			}
		})
	}
}

// busiest returns the master with the most users' usage.
func busiest(cluster *rig.Cluster) (master *rig.Redis) {
	most := 0
	for _, node := range cluster.Masters {
		if users := strings.Count(node.Do("KEYS", "*f120M"), "tg1:"); users > most {
			master, most = node, users
		}
	}
	return master
}

func TestClusterShardFailover(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "hung": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := rig.StartCluster(t)
			replica := startReplica(t, cluster.URL(), "--redis-mode=cluster")
			load := startLoad(t, replica)
			master := busiest(cluster)
			cluster.AddReplica(master)
			master.Signal(signal)
			load.awaitOutage()
			load.finishAfterFailover()
			rig.Eventually(t, "the metrics show no outage", func() bool { return replica.Metric("tollgate_redis_up") == 1 })
		})
	}
}

func TestResharding(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	load := startLoad(t, startReplica(t, cluster.URL(), "--redis-mode=cluster"))
	from, to := busiest(cluster), cluster.Masters[0]
	if to == from {
		to = cluster.Masters[1]
	}
	for _, key := range from.Client.Keys(t.Context(), "*f120M").Val() {
		slot, _ := cluster.Owner(key)
		cluster.MoveSlot(slot, from, to, func() {
			sent := load.sent[0].Load()
			rig.Eventually(t, "more calls are made", func() bool { return load.sent[0].Load() > sent+3 })
		})
	}
	load.finish()
}

func TestClientsSpreadOverAllShards(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	caller := rig.Dial(t, startReplica(t, cluster.URL(), "--redis-mode=cluster", "--store-timeout=30s").GRPCAddr)
	for i := range 300 {
		caller.Ask("api", fmt.Sprintf("user={same}%d", i))
	}
	for _, node := range cluster.Masters {
		buckets, windows := len(node.Client.Keys(t.Context(), "*}b").Val()), len(node.Client.Keys(t.Context(), "*}f120M").Val())
		if buckets < 70 || buckets != windows {
			t.Errorf("a shard has %d buckets and %d windows of 300 users", buckets, windows)
		}
	}
}

func TestThreeReplicasShareALimitWhileRedisHangs(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	replicas := []*rig.Tollgate{startReplica(t, redis.URL()), startReplica(t, redis.URL()), startReplica(t, redis.URL())}
	for _, replica := range replicas {
		rig.Eventually(t, "all replicas count", func() bool { return replica.Metric("tollgate_replicas") == 3 })
	}
	redis.Signal(syscall.SIGSTOP)
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 30 {
		caller := rig.Dial(t, replicas[i%3].GRPCAddr)
		callers.Go(func() {
			for range 30 {
				response, err := caller.ShouldRateLimit(t.Context(), rig.Request("api", "quota=1"))
				if err != nil {
					t.Error(err)
				} else if rig.Admitted(response) {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	if admitted.Load() != 300 {
		t.Errorf("admitted %d of a limit of 300", admitted.Load())
	}
	redis.Signal(syscall.SIGCONT)
	awaitEmptyBacklog(t, replicas...)
	// Each replica had a round trip of up to ten calls on its way, whose answer it never got.
	if left := remaining(t, rig.Dial(t, replicas[0].GRPCAddr), "quota=1"); left > 30 {
		t.Errorf("after the outage %d of the 300 are there to be spent again", left)
	}
}

func TestStartingBeforeRedis(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"local": "true false", "allow": "true true", "deny": "false false"} {
		t.Run(mode, func(t *testing.T) {
			redis := rig.StartRedis(t)
			redis.Kill()
			caller := rig.Dial(t, startReplica(t, redis.URL(), "--on-store-failure", mode).GRPCAddr)
			first, second := caller.Ask("api", "spent=1"), caller.Ask("api", "spent=1")
			if got := fmt.Sprint(rig.Admitted(first), rig.Admitted(second)); got != want || !rig.Degraded(first) {
				t.Errorf("two calls on a limit of 1 are admitted: %s, want %s", got, want)
			}
			redis.Start()
			rig.Eventually(t, "Redis decides", func() bool { return !rig.Degraded(caller.Ask("api", "user=1")) })
		})
	}
}

func TestOnClusterARefusalEndsWithTheHoldBehindIt(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	rules := rig.Write(t, "rules.yaml", "{domain: api, descriptors: [{key: user, rate_limit: {capacity: 1, refill_rate: 1/day}}]}")
	replica := func() *rig.Caller {
		g := rig.StartTollgate(t, "--rules", rules, "--redis-url", cluster.URL(), "--redis-mode=cluster", "--store-timeout=30s")
		return rig.Dial(t, g.GRPCAddr)
	}
	holder, other := replica(), replica()
	holder.Ask("api", "user=1")
	during := other.Ask("api", "user=1")
	refund := rig.Request("api", "user=1")
	refund.Descriptors[0].IsNegativeHits = true
	_, err := holder.ShouldRateLimit(t.Context(), refund)
	rig.Must(t, err)
	if after := other.Ask("api", "user=1"); rig.Admitted(during) || !rig.Admitted(after) {
		t.Errorf("during the hold: %v\nafter it: %v", during, after)
	}
}
