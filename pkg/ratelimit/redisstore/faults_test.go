package redisstore_test

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func try(ctx context.Context, store ratelimit.Store, charges ...ratelimit.Charge) error {
	_, err := store.Spend(ctx, charges)
	return err
}

func TestLostReplyChargesOnce(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartRedis(t).Addr)
	store := open(t, dial(t, proxy.Addr), redisstore.Options{})
	storetest.Spend(t.Context(), t, store, slow("a", 10))

	proxy.CutNextReply("evalsha")
	if err := try(t.Context(), store, slow("a", 10)); err == nil || proxy.Cuts() != 1 {
		t.Fatalf("after %d cut replies the error is %v", proxy.Cuts(), err)
	}
	// This call also shows that one cut connection leaves the breaker closed.
	if got := used(t, store, slow("a", 10)); got != 2 {
		t.Errorf("two requests were charged %d", got)
	}
}

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	store := open(t, dial(t, server.Addr), redisstore.Options{})
	var calls atomic.Int64
	admitted := race(t, []ratelimit.Store{store}, 200, func(int) []ratelimit.Charge {
		if calls.Add(1)%100 == 0 {
			if err := server.Client.ScriptFlush(t.Context()).Err(); err != nil {
				t.Error(err)
			}
		}
		return []ratelimit.Charge{slow("a", 3000)}
	})
	if admitted != 3000 {
		t.Errorf("admitted %d of a limit of 3000", admitted)
	}
}

func TestImpatientCallersLeaveTheBreakerAndTheConnectionAlone(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	store := open(t, dial(t, server.Addr), redisstore.Options{
		OnHealth: func(_ string, err error) { t.Errorf("health changed: %v", err) },
	})
	storetest.Spend(t.Context(), t, store, slow("a", 1000))
	connections := server.Stat("total_connections_received")

	server.Signal(syscall.SIGSTOP)
	for i := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		if i%2 == 0 {
			cancel()
		}
		if try(ctx, store, slow("a", 1000)) == nil {
			t.Error("a stopped Redis answered")
		}
		cancel()
	}
	server.Signal(syscall.SIGCONT)

	if got := used(t, store, slow("a", 1000)); got > 3 {
		t.Errorf("%d calls were charged; those given up in the queue should have been dropped", got)
	}
	if got := server.Stat("total_connections_received"); got != connections {
		t.Errorf("slowness caused %v new connections", got-connections)
	}
}

func TestBreakerOpensOnAHangAndClosesByItself(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	store := open(t, dial(t, server.Addr), redisstore.Options{Timeout: 50 * time.Millisecond})
	server.Signal(syscall.SIGSTOP)
	rig.Eventually(t, "calls are turned away", func() bool {
		return errors.Is(try(t.Context(), store, slow("a", 10)), redisstore.ErrUnavailable)
	})
	server.Signal(syscall.SIGCONT)
	rig.Eventually(t, "calls are answered", func() bool { return try(t.Context(), store, slow("a", 10)) == nil })
}

func TestHeartbeatFollowsTheFleet(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	store := open(t, server.Client, redisstore.Options{})
	first := redisstore.NewHeartbeat(store)
	go first.Run(t.Context())
	others, leave := context.WithCancel(t.Context())
	go redisstore.NewHeartbeat(store).Run(others)
	go redisstore.NewHeartbeat(store).Run(others)
	rig.Eventually(t, "three replicas count", func() bool { return first.Replicas() == 3 })

	server.Kill()
	rig.Eventually(t, "the outage shows", func() bool { return first.Err() != nil })
	if first.Replicas() != 3 {
		t.Errorf("the outage changed the count to %d", first.Replicas())
	}
	leave()
	server.Start()
	rig.Eventually(t, "one replica counts", func() bool { return first.Replicas() == 1 })
}
