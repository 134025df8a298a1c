package redisstore_test

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// dialEndpoint returns the client that a replica would use.
func dialEndpoint(t *testing.T, addr string) *redis.Client {
	client := redisconn.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestEndpointsThatNeedOneTagInAScript(t *testing.T) {
	t.Parallel()
	for name, start := range rig.Endpoints {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := start(t)
			var replicas []ratelimit.Store
			for range 3 {
				store := open(t, dialEndpoint(t, addr), redisstore.Options{})
				rig.Must(t, store.Check(t.Context()))
				if !store.Split() {
					t.Fatal("the store would let a script span hash tags")
				}
				replicas = append(replicas, store)
			}
			t.Run("conforms", func(t *testing.T) { conform(t, dialEndpoint(t, addr)) })
			t.Run("race for one limit", func(t *testing.T) { raceForOneLimit(t, replicas) })
			t.Run("race across tags", func(t *testing.T) { raceAcrossTags(t, replicas) })
		})
	}
}

func raceForOneLimit(t *testing.T, replicas []ratelimit.Store) {
	admitted := race(t, replicas, 30, func(int) []ratelimit.Charge { return []ratelimit.Charge{slow("{one}", 1000)} })
	if admitted != 1000 {
		t.Errorf("admitted %d of a limit of 1000", admitted)
	}
}

// raceAcrossTags gives each racer a limit that never refuses, so that nothing is
// given back to the shared one, and it must admit exactly its size.
func raceAcrossTags(t *testing.T, replicas []ratelimit.Store) {
	own := func(racer int) ratelimit.Charge { return slow(fmt.Sprintf("{%d-racer}b", racer), 1000) }
	shared := slow("{shared}b", 700)
	admitted := race(t, replicas, 20, func(racer int) []ratelimit.Charge { return []ratelimit.Charge{own(racer), shared} })

	var chargedOwn uint64
	for racer := range 48 {
		chargedOwn += used(t, replicas[0], own(racer))
	}
	if chargedShared := used(t, replicas[0], shared); admitted != 700 || chargedShared != 700 || chargedOwn != 700 {
		t.Errorf("admitted %d of 700; charged %d to the shared limit and %d to the clients", admitted, chargedShared, chargedOwn)
	}
}
