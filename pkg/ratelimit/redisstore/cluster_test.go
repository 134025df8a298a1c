package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"net"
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

func TestConformsOnCluster(t *testing.T) {
	t.Parallel()
	client := rig.StartCluster(t).NewClient()
	conform(t, client)
}

func TestRacedReplicasNeverExceedALimitOnCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	var replicas []ratelimit.Store
	for range 3 {
		replicas = append(replicas, open(t, cluster.NewClient(), redisstore.Options{}))
	}
	own, shared := func(racer int) ratelimit.Charge { return slow(fmt.Sprintf("{%d}", racer), 20) }, slow("{shared}", 700)
	admitted := race(t, replicas, 40, func(racer int) []ratelimit.Charge { return []ratelimit.Charge{own(racer), shared} })

	var chargedOwn uint64
	for racer := range 48 {
		chargedOwn += used(t, replicas[0], own(racer))
	}
	if chargedShared := used(t, replicas[0], shared); admitted > 700 || admitted < 650 ||
		chargedShared != uint64(admitted) || chargedOwn != uint64(admitted) {
		t.Errorf("admitted %d of 700; charged %d to the shared limit and %d to the clients", admitted, chargedShared, chargedOwn)
	}
}

// Half-moved slots answer ASK for one key and TRYAGAIN for two, then MOVED.
func TestReshardingChargesEveryCallOnce(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	store := open(t, cluster.NewClient(), redisstore.Options{})
	first, second, bystander := slow("{a}1", 1e6), slow("{a}2", 1e6), slow("{b}", 1e6)
	storetest.Spend(t.Context(), t, store, first, second)

	slot, from := cluster.Owner("{a}")
	var load sync.WaitGroup
	stages := 0
	stage := func() {
		stages++
		load.Go(func() {
			race(t, []ratelimit.Store{store}, 3, func(racer int) []ratelimit.Charge {
				return [][]ratelimit.Charge{{first}, {first, second}, {second, bystander}, {bystander}}[racer%4]
			})
		})
		time.Sleep(50 * time.Millisecond)
	}
	cluster.MoveSlot(slot, from, cluster.Masters[0], stage)
	stage()
	load.Wait()

	for charge, want := range map[ratelimit.Charge]int{first: 1 + 24*stages, second: 1 + 24*stages, bystander: 24 * stages} {
		if got := used(t, store, charge); got != uint64(want) {
			t.Errorf("%s was charged %d, want %d", charge.Key, got, want)
		}
	}
}

// tryDenying spends through a fallback that refuses what store does not answer, and gives
// back what it charged for that. It returns why the store did not answer, or nil.
func tryDenying(t *testing.T, store ratelimit.Store, charges ...ratelimit.Charge) (cause error) {
	options := ratelimit.FallbackOptions{Mode: ratelimit.DenyAll, OnFailure: func(err error) { cause = err }}
	storetest.Spend(t.Context(), t, ratelimit.NewFallback(store, options), charges...)
	return cause
}

func TestLostReplyChargesOnceOnCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	_, owner := cluster.Owner("{a}")
	proxy := rig.StartProxy(t, owner.Addr)
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{owner.Addr},
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr == owner.Addr {
				addr = proxy.Addr
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	})
	t.Cleanup(func() { _ = client.Close() })
	store := open(t, client, redisstore.Options{})
	storetest.Spend(t.Context(), t, store, slow("{a}", 10), slow("{b}", 10))

	proxy.CutNextReply("evalsha")
	if tryDenying(t, store, slow("{a}", 10), slow("{b}", 10)) == nil {
		t.Fatal("the reply was not lost")
	}
	rig.Eventually(t, "the answered part is given back", func() bool { return used(t, store, slow("{b}", 10)) == 1 })
	if lost := used(t, store, slow("{a}", 10)); lost != 2 {
		t.Errorf("the unanswered part was charged %d, want 2", lost)
	}
}

func TestAHungShardHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	store := open(t, cluster.NewClient(), redisstore.Options{Timeout: 2 * time.Second})
	storetest.Spend(t.Context(), t, store, slow("{a}", 10), slow("{b}", 10))
	_, hung := cluster.Owner("{a}")
	hung.Signal(syscall.SIGSTOP)
	rig.Eventually(t, "the shard's calls are turned away", func() bool {
		return errors.Is(tryDenying(t, store, slow("{a}", 10), slow("{b}", 10)), redisstore.ErrUnavailable)
	})
	rig.Eventually(t, "the healthy shard's part is given back", func() bool { return used(t, store, slow("{b}", 10)) == 1 })
}
