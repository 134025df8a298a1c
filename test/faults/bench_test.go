package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// BenchmarkHealing reports the longest that a replica took to use Redis again.
func BenchmarkHealing(b *testing.B) {
	for name, fault := range map[string]struct{ cause, mend func(*rig.Redis) }{
		"killed": {(*rig.Redis).Kill, (*rig.Redis).Start},
		"hung":   {func(r *rig.Redis) { r.Signal(syscall.SIGSTOP) }, func(r *rig.Redis) { r.Signal(syscall.SIGCONT) }},
	} {
		b.Run(name, func(b *testing.B) {
			redis := rig.StartRedis(b)
			caller := rig.Dial(b, startReplica(b, redis.URL()).GRPCAddr)
			var slowest time.Duration
			for b.Loop() {
				// Long enough for the breaker to open, and for go-redis to give up dialling.
				fault.cause(redis)
				for start := time.Now(); time.Since(start) < 5*time.Second; time.Sleep(10 * time.Millisecond) {
					caller.Ask("api", "user=1")
				}
				fault.mend(redis)
				back := time.Now()
				rig.Eventually(b, "Redis decides", func() bool { return !rig.Degraded(caller.Ask("api", "user=1")) })
				slowest = max(slowest, time.Since(back))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
}

// BenchmarkNewReplicaCounts reports the longest that a replica took to count a new one.
func BenchmarkNewReplicaCounts(b *testing.B) {
	redis := rig.StartRedis(b)
	first := startReplica(b, redis.URL())
	var slowest time.Duration
	for replicas := 2.0; b.Loop(); replicas++ {
		startReplica(b, redis.URL())
		ready := time.Now()
		rig.Eventually(b, "it counts", func() bool { return first.Metric("tollgate_replicas") == replicas })
		slowest = max(slowest, time.Since(ready))
	}
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}
