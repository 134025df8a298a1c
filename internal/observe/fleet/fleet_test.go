package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const scanner = "203.0.113.7"

func TestAReplicaWithoutRedisIsAFleetOfOne(t *testing.T) {
	a := newReplica(t, "a", nil, 0)
	a.Run(t.Context())
	a.refuse(3, scanner)
	a.want(time.Minute, "3 203.0.113.7/32:3 a:running")
	a.Leave(t.Context())
}

func TestEachReplicaGivesTheSumOnEveryKindOfRedis(t *testing.T) {
	behind := func(t *testing.T, proxy *rig.ShardingProxy) redis.UniversalClient {
		client := redisconn.NewClient(&redis.Options{Addr: proxy.Addr})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	for name, start := range map[string]func(*testing.T) redis.UniversalClient{
		"single":  func(t *testing.T) redis.UniversalClient { return rig.StartRedis(t).Client },
		"cluster": func(t *testing.T) redis.UniversalClient { return rig.StartCluster(t).NewClient() },
		"twemproxy": func(t *testing.T) redis.UniversalClient {
			return behind(t, rig.StartTwemproxy(t, rig.ShardingOptions{}))
		},
		"envoy": func(t *testing.T) redis.UniversalClient {
			return behind(t, rig.StartEnvoyRedisProxy(t, rig.ShardingOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := start(t)
			a, b := newReplica(t, "a", client, -10*time.Minute), newReplica(t, "b", client, -10*time.Minute)
			for _, r := range []*replica{a, b} {
				r.refuse(100, scanner)
				r.pass(570)
				r.refuse(10, scanner)
				r.pass(30)
				r.refuse(1, scanner)
				r.publish()
				r.publish()
			}
			for _, r := range []*replica{a, b} {
				r.want(time.Minute, "22 203.0.113.7/32:22 a:running b:running")
				r.want(time.Hour, "222 203.0.113.7/32:222 a:running b:running")
			}
		})
	}
}

func TestEndedReplicasShowAsSuchAndStillCount(t *testing.T) {
	client := rig.StartRedis(t).Client
	a, killed, stopped := newReplica(t, "a", client, 0), newReplica(t, "killed", client, 0), newReplica(t, "stopped", client, 0)
	killed.health.Version, stopped.health.Rules.Version = "v2", "r2"
	for _, r := range []*replica{a, killed, stopped} {
		r.refuse(1, scanner)
		r.publish()
	}
	view := a.want(time.Minute, "3 203.0.113.7/32:3 a:running killed:running stopped:running")
	if got := fmt.Sprint(view.Versions, view.RuleVersions); got != "[v1 v2] [r1 r2]" {
		t.Errorf("the versions are %s", got)
	}

	stopped.refuse(5, scanner)
	stopped.Leave(t.Context())
	newReplica(t, "never started", client, 0).Leave(t.Context())
	a.pass(30)
	view = a.want(time.Minute, "8 203.0.113.7/32:8 killed:silent a:running stopped:stopped")
	if got := fmt.Sprint(view.Versions, view.RuleVersions); got != "[v1] [r1]" {
		t.Errorf("the versions are %s", got)
	}
	a.pass(120)
	a.want(time.Minute, "0 killed:silent a:running stopped:stopped")
}

func TestAWrongClockMovesNoTraffic(t *testing.T) {
	client := rig.StartRedis(t).Client
	const year = 365 * 24 * time.Hour
	a, fast := newReplica(t, "a", client, -5*time.Minute), newReplica(t, "fast", client, year-5*time.Minute)
	for _, r := range []*replica{a, fast} {
		r.refuse(100, scanner)
		r.pass(270)
		r.refuse(3, scanner)
		r.pass(30)
		r.publish()
	}
	for _, r := range []*replica{a, fast} {
		view := r.want(time.Minute, "6 203.0.113.7/32:6 a:running fast:running")
		if !slices.ContainsFunc(view.Rates, func(rate activity.Rate) bool { return rate.Refused > 0 }) {
			t.Errorf("%s has no refusals in its rates", r.health.Replica)
		}
	}
}

func TestWhileRedisIsAwayAndAfterItLostItsData(t *testing.T) {
	server := rig.StartRedis(t)
	a, b := newReplica(t, "a", server.Client, -time.Minute), newReplica(t, "b", server.Client, -time.Minute)
	for _, r := range []*replica{a, b} {
		r.refuse(10, scanner)
		r.pass(60)
		r.publish()
	}
	a.want(time.Hour, "20 203.0.113.7/32:20 a:running b:running")

	server.Kill()
	b.refuse(1, scanner)
	if err := b.Publish(t.Context()); err == nil {
		t.Error("a write to a dead Redis succeeded")
	}
	a.want(time.Hour, "20 203.0.113.7/32:20 a:running b:unknown error")
	b.want(time.Hour, "11 203.0.113.7/32:11 b:running error")

	server.Start()
	for _, r := range []*replica{a, b} {
		rig.Eventually(t, "the replica writes again", func() bool { return r.Publish(t.Context()) == nil })
	}
	for _, r := range []*replica{a, b} {
		r.want(time.Hour, "21 203.0.113.7/32:21 a:running b:running")
	}
}

func TestWhatCannotBeSeenIsSaid(t *testing.T) {
	server := rig.StartRedis(t)
	a, b := newReplica(t, "a", server.Client, 0), newReplica(t, "b", server.Client, -time.Minute)
	b.refuse(10, scanner)
	b.pass(60)
	b.publish()
	periods := server.Client.Keys(t.Context(), "tg1:fleet:{*}:0").Val()
	rig.Must(t, server.Client.Del(t.Context(), periods...).Err())
	a.health.Store.Replicas = 5

	if view := a.want(time.Hour, "0 a:running b:running incomplete"); view.Unlisted != 3 {
		t.Errorf("%d replicas are unlisted, want 3", view.Unlisted)
	}
}

func TestWhatAReplicaPutsInRedisIsBoundedAndExpires(t *testing.T) {
	server := rig.StartRedis(t)
	a, b := newReplica(t, "a", server.Client, 0), newReplica(t, "b", server.Client, -2*time.Hour)
	b.health.Rules.Error = strings.Repeat("é", 100_000)
	for range 720 {
		for i := range 100 {
			b.refuse(1, fmt.Sprint("10.0.0.", i))
		}
		b.refuse(2, scanner)
		b.pass(10)
	}
	for range 7 {
		b.publish()
	}

	keys := server.Client.Keys(t.Context(), "*").Val()
	var bytes int64
	for _, key := range keys {
		bytes += server.Client.MemoryUsage(t.Context(), key).Val()
		if ttl := server.Client.TTL(t.Context(), key).Val(); ttl < time.Hour || ttl > 65*time.Minute {
			t.Errorf("%s lives for %v", key, ttl)
		}
	}
	if len(keys) > 370 || bytes > 2<<20 {
		t.Errorf("Redis has %d keys of %d bytes", len(keys), bytes)
	}
	view := a.View(t.Context(), time.Hour)
	if view.Incomplete || !view.Inexact || view.Addresses[0].Address != scanner+"/32" {
		t.Errorf("got incomplete %t, inexact %t and %v", view.Incomplete, view.Inexact, view.Addresses)
	}

	// A second view reads no period again.
	before := server.Stat("keyspace_hits")
	a.View(t.Context(), time.Hour)
	if reads := server.Stat("keyspace_hits") - before; reads != 1 {
		t.Errorf("the second view read %v keys, want only the list", reads)
	}
}
