package ratelimit_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

func TestMemoryConforms(t *testing.T) {
	newStore := func(_ *testing.T, now clock.Clock) ratelimit.Store {
		return ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: now})
	}
	storetest.Run(t, newStore)
	storetest.RunFloors(t, newStore)
}

func bucket(key string, capacity uint64, cost uint64) ratelimit.Charge {
	return ratelimit.Charge{Key: key, Limit: ratelimit.Limit{Size: capacity, PerSecond: 1}, Cost: cost}
}

func spend(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) *ratelimit.Result {
	t.Helper()
	return &storetest.Spend(t.Context(), t, store, charge)[0]
}

func TestFloodOfNewKeysFreesNoExhaustedClient(t *testing.T) {
	clock := storetest.NewClock()
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{MaxKeys: 1000, Clock: clock.Now})
	for i := range 50 {
		spend(t, store, bucket("exhausted"+strconv.Itoa(i), 20, 20))
	}
	for i := range 30000 {
		spend(t, store, bucket(strconv.Itoa(i), 20, 1))
	}
	if store.Len() != 1000 {
		t.Errorf("the store holds %d keys, want its bound of 1000", store.Len())
	}
	for i := range 50 {
		if spend(t, store, bucket("exhausted"+strconv.Itoa(i), 20, 1)).Fits() {
			t.Fatalf("the flood freed client %d", i)
		}
	}
	spend(t, store, bucket("newcomer", 20, 1))
	if got := spend(t, store, bucket("newcomer", 20, 1)).Remaining; got != 18 {
		t.Errorf("a newcomer to a full store has %d remaining after two requests, want 18", got)
	}
}

func TestRefilledKeysAreDropped(t *testing.T) {
	clock := storetest.NewClock()
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.Now})
	for i := range 20000 {
		clock.Advance(10 * time.Millisecond)
		spend(t, store, bucket(strconv.Itoa(i), 20, 1))
	}
	if store.Len() > 2000 {
		t.Errorf("the store holds %d keys when 100 are in use", store.Len())
	}
}
