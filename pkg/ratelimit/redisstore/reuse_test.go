package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// Callers give up on a Redis that has stopped, and at once overwrite their charges.
// When Redis goes on, it must be charged what they sent. The race detector also sees any late read.
func TestChargesMayBeReusedWhileRedisIsSlow(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string]func(ratelimit.Store) ratelimit.Store{
		"bare": func(store ratelimit.Store) ratelimit.Store { return store },
		"wrapped": func(store ratelimit.Store) ratelimit.Store {
			return ratelimit.NewFallback(ratelimit.NewRefusals(store, ratelimit.RefusalsOptions{}), ratelimit.FallbackOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := rig.StartRedis(t)
			reuseWhileStopped(t, server, dial(t, server.Addr), wrap)
		})
		t.Run(name+", on Cluster", func(t *testing.T) {
			server := rig.StartOneNodeCluster(t)
			client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}, ReadTimeout: time.Minute})
			t.Cleanup(func() { _ = client.Close() })
			reuseWhileStopped(t, server, client, wrap)
		})
	}
}

func reuseWhileStopped(t *testing.T, server *rig.Redis, client redis.UniversalClient, wrap func(ratelimit.Store) ratelimit.Store) {
	const callers, callsEach = 4, 6
	shared := open(t, client, redisstore.Options{})
	store := wrap(shared)
	// A cost that was already incurred is sent although its caller has left.
	incurred := func(key string) ratelimit.Charge {
		charge := slow(key, 1000)
		charge.Overdraft = ratelimit.AlwaysOverdraw
		return charge
	}
	storetest.Spend(t.Context(), t, store, incurred("{first}"))

	server.Signal(syscall.SIGSTOP)
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			charges := make([]ratelimit.Charge, 2)
			for n := range callsEach {
				charges[0], charges[1] = incurred(fmt.Sprintf("{%d}", caller)), incurred("{all}")
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				if n%2 == 1 {
					cancel()
				}
				results, err := store.Spend(ctx, charges)
				charges[0], charges[1] = incurred("{overwritten}"), incurred("{overwritten}")
				cancel()
				_, unanswered := errors.AsType[*ratelimit.Unanswered](err)
				if !unanswered && (err != nil || !results[0].Degraded) {
					t.Errorf("a stopped Redis gave %+v and the error %v", results, err)
				}
			}
		})
	}
	running.Wait()
	server.Signal(syscall.SIGCONT)

	rig.Eventually(t, "Redis is charged what was sent", func() bool {
		for caller := range callers {
			if used(t, shared, slow(fmt.Sprintf("{%d}", caller), 1000)) != callsEach {
				return false
			}
		}
		return used(t, shared, slow("{all}", 1000)) == callers*callsEach
	})
	if got := used(t, shared, slow("{overwritten}", 1000)); got != 0 {
		t.Errorf("%d charges were read after Spend had returned", got)
	}
}
