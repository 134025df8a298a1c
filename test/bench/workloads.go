package main

import (
	"context"
	"syscall"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const usualKeys = 10_000

// workload is a load, and what to do around it.
type workload struct {
	name string
	load
	// only, if set, names the targets that it applies to.
	only []string
	// warmUp and duration, if set, replace the usual ones.
	warmUp, duration time.Duration
	// refused is set if every measured call should be.
	refused bool
	// atPeersRate sets perSecond to the most that the peer managed with one descriptor.
	atPeersRate  bool
	throughEnvoy bool
	hangRedis    bool
}

func busy(keys int, descriptors ...string) load {
	return load{descriptors: descriptors, keys: keys, inFlight: 128, timeout: time.Second}
}

func workloads() []workload {
	one := busy(usualKeys, "api_key=key{n}")
	serial, paced := one, one
	serial.inFlight = 1
	paced.perSecond = 5000
	impatient := paced
	impatient.timeout = 20 * time.Millisecond
	ours, onRedis := []string{tollgate, inMemory}, []string{tollgate, peer, tunedPeer}
	return []workload{
		{name: "one", load: one},
		{name: "three", load: busy(usualKeys, "api_key=key{n}", "remote_address=address{n}", "global=all")},
		{name: "hot", load: busy(1, "api_key=key{n}")},
		{name: "tier", load: busy(usualKeys, "customer=key{n}"), only: ours},
		{name: "flood", load: busy(100, "spent=key{n}"), only: onRedis, refused: true},
		{name: "serial", load: serial},
		{name: "rate", load: paced, only: onRedis, atPeersRate: true},
		{name: "envoy", load: one, only: onRedis, throughEnvoy: true},
		{name: "million", load: busy(1_000_000, "api_key=key{n}"), only: []string{tollgate}, warmUp: time.Minute},
		{name: "hang", load: impatient, only: []string{tollgate}, duration: 30 * time.Second, hangRedis: true},
	}
}

// measure runs the workload once against a fresh target.
func (w workload) measure(t rig.T, target target, bodies [][]byte) measurement {
	s := target.start(t)
	run := func(duration time.Duration) tally { return w.overGRPC(t, s.addr, bodies, duration) }
	if w.throughEnvoy {
		backend := rig.StartEnvoy(t, rig.Read(t, rig.Root("envoy", "demo-backend.yaml")), nil)
		envoy := rig.StartGateway(t, rig.Bootstrap(t), backend.Addr, &rig.Tollgate{GRPCAddr: s.addr})
		run = func(duration time.Duration) tally { return w.overHTTP(t, envoy.Addr, duration) }
	}
	run(w.warmUp)
	if w.hangRedis {
		s.redis.Signal(syscall.SIGSTOP)
	}

	before := s.sample(t)
	seen := run(w.duration)
	m := compare(before, s.sample(t), &seen)
	if w.refused && seen.ok > 0 || !w.refused && seen.overLimit > 0 {
		t.Fatalf("%s on %s: %d admitted and %d refused", w.name, target.name, seen.ok, seen.overLimit)
	}
	if s.redis != nil && w.keys > usualKeys {
		keys, err := s.redis.Client.DBSize(context.Background()).Result()
		rig.Must(t, err)
		m.redisKeys = float64(keys)
		m.bytesPerKey = (s.redis.Stat("used_memory") - s.redis.Stat("used_memory_startup")) / m.redisKeys
	}
	return m
}
