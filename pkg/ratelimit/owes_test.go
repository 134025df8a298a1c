package ratelimit_test

import (
	"context"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func expectOwes(t *testing.T, store *ratelimit.Fallback, want bool, when string) {
	t.Helper()
	if got := store.Owes("a"); got != want {
		t.Errorf("%s, Owes is %v", when, got)
	}
}

func TestACostIsOwedUntilTheSharedStoreIsKnownToHaveIt(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 2, clock.Now)
	spend(t, store, quota("a", 100, 1))
	expectOwes(t, store, false, "with no outage")

	shared.set(neverSent)
	spend(t, store, quota("a", 100, 1))
	expectOwes(t, store, true, "while it is unsent")
	if store.Owes("b") {
		t.Error("another key is owed too")
	}
	shared.set(answeredLate)
	store.Flush()
	expectOwes(t, store, true, "while it is in flight")
	shared.deliver()
	expectOwes(t, store, false, "once it is delivered")
}

func TestAnUndoIsOwedUntilTheSharedStoreHasIt(t *testing.T) {
	clock := storetest.NewClock()
	shared := newFlaky(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	cost := quota("a", 100, 5)
	spent := spend(t, store, cost)
	shared.down = true
	spend(t, store, cost.Undo(*spent))
	expectOwes(t, store, true, "while it is unsent")
	shared.down = false
	clock.Advance(january / 2)
	store.Flush()
	expectOwes(t, store, false, "once it is delivered")
}

// heldUndos is a store that answers no undo until release is closed.
type heldUndos struct {
	ratelimit.Store
	release chan struct{}
}

func (s heldUndos) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	if charges[0].Op == ratelimit.Undo {
		<-s.release
	}
	return s.Store.Spend(ctx, charges)
}

func TestAnUndoInTheBackgroundIsOwed(t *testing.T) {
	clock := storetest.NewClock()
	shared, release := newTroubled(clock.Now), make(chan struct{})
	store := ratelimit.NewFallback(heldUndos{shared, release}, ratelimit.FallbackOptions{Mode: ratelimit.DenyAll, Clock: clock.Now})
	shared.set(answeredLate)
	if _, err := store.Spend(t.Context(), []ratelimit.Charge{quota("a", 100, 5)}); err == nil {
		t.Fatal("the request was not denied")
	}
	shared.deliver()
	expectOwes(t, store, true, "while the late charge is being given back")
	close(release)
	rig.Eventually(t, "nothing is owed", func() bool { return !store.Owes("a") })
}
