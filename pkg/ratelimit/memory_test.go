package ratelimit_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

func Example() {
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{})
	charges := []ratelimit.Charge{{
		Key:   "ann",
		Limit: ratelimit.Limit{Algorithm: ratelimit.TokenBucket, Size: 2, PerSecond: 1.0 / 3600},
		Cost:  1,
	}}
	for range 3 {
		results, _ := store.Spend(context.Background(), charges)
		fmt.Println(results[0].Remaining, "remaining, wait", ratelimit.Wait(charges, results).Round(time.Minute))
	}
	// Output:
	// 1 remaining, wait 0s
	// 0 remaining, wait 0s
	// 0 remaining, wait 1h0m0s
}

func TestMemoryConforms(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, now func() time.Time) ratelimit.Store {
		return ratelimit.NewMemory(ratelimit.MemoryOptions{Now: now})
	})
}

func bucket(key string, capacity uint64, cost uint64) ratelimit.Charge {
	return ratelimit.Charge{Key: key, Limit: ratelimit.Limit{Size: capacity, PerSecond: 1}, Cost: cost}
}

func spend(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) *ratelimit.Result {
	t.Helper()
	return &storetest.Spend(t.Context(), t, store, charge)[0]
}

func TestFloodOfNewKeysFreesNoExhaustedClient(t *testing.T) {
	var clock storetest.Clock
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{MaxKeys: 1000, Now: clock.Now})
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
	var clock storetest.Clock
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Now: clock.Now})
	for i := range 20000 {
		clock.Advance(10 * time.Millisecond)
		spend(t, store, bucket(strconv.Itoa(i), 20, 1))
	}
	if store.Len() > 2000 {
		t.Errorf("the store holds %d keys when 100 are in use", store.Len())
	}
}
