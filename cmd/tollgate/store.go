package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"

	"github.com/tollgate-rls/tollgate/internal/redisconn"
	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
)

// usageStore is where a replica keeps usage.
type usageStore struct {
	redis     redisconn.Settings
	prefix    string
	timeout   time.Duration
	onFailure string
	maxKeys   int

	// store decides requests. shared is the same without any fallback: it fails
	// rather than answer on its own.
	store, shared ratelimit.Store
	// client, census and redisUp are nil without Redis.
	client  redis.UniversalClient
	census  *redisstore.Heartbeat
	redisUp func() bool
}

func (u *usageStore) addFlags(flags *pflag.FlagSet) {
	u.redis.AddFlags(flags)
	flags.StringVar(&u.prefix, "redis-key-prefix", "", "`text` before every key, for deployments that share a Redis")
	flags.Var(settings.Duration(&u.timeout, redisstore.DefaultTimeout, time.Millisecond), "store-timeout",
		"the longest that a call waits for Redis")
	flags.Var(settings.Choice(&u.onFailure, "local", "allow", "deny"), "on-store-failure", "how to decide without Redis")
	flags.Var(settings.Count(&u.maxKeys, ratelimit.DefaultMaxKeys), "memory-max-keys", "the most usages kept in memory")
}

func (u *usageStore) start(ctx context.Context, r *replica) (err error) {
	if u.redis.URL == "" {
		// Going on would give each replica limits of its own.
		if err := r.origins.Without("redis-url", "redis-"); err != nil {
			return err
		}
		r.log.Info("usage is kept in memory; set --redis-url to share it between replicas and keep it over restarts")
		memory := ratelimit.NewMemory(ratelimit.MemoryOptions{MaxKeys: u.maxKeys})
		r.metrics.WatchDrops(memory.Drops)
		u.store, u.shared = memory, memory
		return nil
	}
	if strings.ContainsAny(u.prefix, "{}") {
		return r.origins.Blame("redis-key-prefix", errors.New("braces would put every key in one Redis Cluster slot"))
	}
	if u.client, err = u.redis.Open(redisstore.RoundTripTimeout(u.timeout), r.origins, r.log); err != nil {
		return err
	}
	shared := redisstore.New(u.client, redisstore.Options{
		Prefix: u.prefix, Timeout: u.timeout, Format1: true, OnRoundTrip: r.metrics.ObserveRoundTrip,
		OnHealth: func(shard string, err error) {
			if err != nil {
				r.log.Error("Redis is down; deciding without it", "mode", u.onFailure, "shard", shard, "cause", err)
			} else {
				r.log.Info("Redis is back", "shard", shard)
			}
		},
	})
	u.census = redisstore.NewHeartbeat(shared)
	fallback := u.wrap(shared, r)
	u.census.OnReset = fallback.Learn
	u.store, u.shared = fallback, fallback.Strict()
	// A wrong setting stops the start. A Redis that is not up yet does not.
	firstContact := u.census.Beat(ctx)
	if firstContact == nil {
		firstContact = shared.Check(ctx)
	}
	r.background.Go(func() {
		var running sync.WaitGroup
		running.Go(func() { u.census.Run(ctx) })
		running.Go(func() { fallback.Run(ctx) })
		running.Wait()
		shared.Close()
		_ = u.client.Close()
	})
	if err := u.redis.Misconfigured(ctx, u.client, firstContact); err != nil {
		return r.origins.Blame("redis-url", err)
	}
	if firstContact != nil {
		r.log.Warn("Redis does not answer yet; deciding without it until it does", "mode", u.onFailure, "cause", firstContact)
	}
	u.watchEvictions(ctx, r, shared.Split)
	u.redisUp = func() bool { return u.census.Err() == nil && shared.Healthy() }
	r.metrics.Flag("redis_up", "1 while Redis answers.", u.redisUp)
	r.metrics.Flag("redis_format1", "1 while calls also look for usage in format 1.", shared.ReadsFormat1)
	r.metrics.Gauge("replicas", "Replicas last seen in Redis.", func() float64 { return float64(u.census.Replicas()) })
	return nil
}

var failureModes = map[string]ratelimit.Mode{"local": ratelimit.Share, "allow": ratelimit.AllowAll, "deny": ratelimit.DenyAll}

// wrap puts the refusal cache and the fallback in front of Redis.
func (u *usageStore) wrap(shared *redisstore.Store, r *replica) *ratelimit.Fallback {
	onceAMinute := rate.Sometimes{Interval: time.Minute}
	refusals := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Provisional: shared.Split})
	fallback := ratelimit.NewFallback(refusals, ratelimit.FallbackOptions{
		Mode: failureModes[u.onFailure], Replicas: u.census.Replicas, MaxKeys: u.maxKeys,
		OnFailure: func(cause error) {
			onceAMinute.Do(func() { r.log.Warn("calls are decided without Redis", "mode", u.onFailure, "cause", cause) })
		},
	})
	r.metrics.WatchDrops(fallback.Drops)
	r.metrics.WatchBacklog(fallback.Backlog)
	return fallback
}
