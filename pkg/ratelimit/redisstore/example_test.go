package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
)

// Two processes share one limit.
func Example() {
	addr, stopRedis := startExampleRedis()
	defer stopRedis()
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	defer func() { _ = client.Close() }()

	options := redisstore.Options{Prefix: "shop:", Timeout: 10 * time.Second}
	here, elsewhere := redisstore.New(client, options), redisstore.New(client, options)
	defer here.Close()
	defer elsewhere.Close()

	limit, err := ratelimit.NewTokenBucket(2, 1.0/3600) // bursts of 2, and one more an hour
	if err != nil {
		log.Panic(err)
	}
	for _, store := range []ratelimit.Store{here, elsewhere, here} {
		// The part of a key in braces is its hash tag. Give all of a client's keys the same.
		answer, err := ratelimit.Allow(context.Background(), store, limit.Charge("{ann}orders", 1))
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(answer.Allowed, answer.Results[0].Remaining)
	}
	// Output:
	// true 1
	// true 0
	// false 0
}

// A service puts the refusal cache and the fallback in front of Redis. It then goes
// on limiting, from the usage that it last saw, when Redis is gone.
func Example_fallback() {
	addr, stopRedis := startExampleRedis()
	defer stopRedis()
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	defer func() { _ = client.Close() }()

	shared := redisstore.New(client, redisstore.Options{Timeout: 10 * time.Second})
	defer shared.Close()
	heartbeat := redisstore.NewHeartbeat(shared)
	refusals := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Provisional: shared.Split})
	store := ratelimit.NewFallback(refusals, ratelimit.FallbackOptions{Replicas: heartbeat.Replicas})
	heartbeat.OnReset = store.Learn

	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { heartbeat.Run(ctx) })
	background.Go(func() { store.Run(ctx) })
	defer background.Wait()
	defer cancel()

	limit, _ := ratelimit.NewTokenBucket(2, 1.0/3600)
	request := func() {
		answer, err := ratelimit.Allow(ctx, store, limit.Charge("{ann}orders", 1))
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("allowed %t, degraded %t\n", answer.Allowed, answer.Results[0].Degraded)
	}
	request()
	stopRedis()
	request()
	request()
	// Output:
	// allowed true, degraded false
	// allowed true, degraded true
	// allowed false, degraded true
}
