package ratelimit_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func stream(size uint64) ratelimit.Charge {
	return ratelimit.Limit{Algorithm: ratelimit.Concurrent, Size: size, Lease: time.Minute}.Charge("streams", 1)
}

// takeAll spends a charge until it is refused, and returns the undo of each that was admitted.
func takeAll(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) (undos []ratelimit.Charge) {
	t.Helper()
	for {
		result := spend(t, store, charge)
		if !result.Fits() {
			return undos
		}
		undos = append(undos, charge.Undo(*result))
	}
}

func usedIn(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) uint64 {
	t.Helper()
	charge.Cost = 0
	return spend(t, store, charge).Used
}

func TestLeasesOfAnOutageAreSharedAndAddUpAfterwards(t *testing.T) {
	clock := storetest.NewClock()
	shared := newFlaky(clock.Now)
	a, b := newFallback(shared, 2, clock.Now), newFallback(shared, 2, clock.Now)
	lease := stream(10)
	earlier := lease.Undo(*spend(t, a, lease))
	spend(t, a, lease)
	usedIn(t, b, lease)

	shared.down = true
	clock.Advance(5 * time.Second)
	ofA := takeAll(t, a, lease)
	clock.Advance(5 * time.Second)
	if ofB := takeAll(t, b, lease); len(ofA) != 4 || len(ofB) != 4 {
		t.Fatalf("with 8 places left, the replicas admitted %d and %d", len(ofA), len(ofB))
	}

	// A place is free on the replica that gets its report, whichever admitted it.
	storetest.Spend(t.Context(), t, b, earlier, ofA[0], ofA[1])
	if again := takeAll(t, b, lease); len(again) != 3 || spend(t, a, lease).Fits() {
		t.Fatalf("3 leases were given back, and %d taken in their place", len(again))
	}

	shared.down = false
	b.Flush() // it gives back leases that the shared store does not have yet
	a.Flush()
	if open := usedIn(t, shared, lease); open != 10 {
		t.Fatalf("%d leases are open after the outage, want 10", open)
	}
	storetest.Spend(t.Context(), t, b, ofA[2], ofA[3])
	if open := usedIn(t, shared, lease); open != 8 {
		t.Errorf("%d leases are open after two more reports, want 8", open)
	}
}

func TestALeaseThatWasAnsweredLateIsHeldOnce(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(answeredLate)
	spend(t, store, stream(5))
	shared.set(answered)
	store.Flush()
	shared.deliver()
	rig.Eventually(t, "one lease is open", func() bool { return shared.used(t, stream(5)) == 1 })
}

func TestAnUndoOfAnOutageReachesItsOwnPeriodOnly(t *testing.T) {
	for outage, want := range map[time.Duration]uint64{time.Minute: 40 - 30 + 50, 31 * 24 * time.Hour: 50} {
		clock := storetest.NewClock()
		shared := newFlaky(clock.Now)
		a, b := newFallback(shared, 2, clock.Now), newFallback(shared, 2, clock.Now)
		undo := quota("a", 1000, 30).Undo(*spend(t, a, quota("a", 1000, 40)))

		// The replica b has never seen the cost that it undoes, and must not take it off its own backlog.
		shared.down = true
		clock.Advance(outage)
		spend(t, b, quota("a", 1000, 50))
		spend(t, b, undo)
		b.Flush()

		shared.down = false
		clock.Advance(time.Second)
		b.Flush()
		if used := usedIn(t, shared, quota("a", 1000, 0)); used != want {
			t.Errorf("after an outage of %v, %d are used, want %d", outage, used, want)
		}
	}
}

func TestTheRefusalCacheSeesALeaseFreedElsewhere(t *testing.T) {
	clock := storetest.NewClock()
	shared := newFlaky(clock.Now)
	store := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Clock: clock.Now})
	undos := takeAll(t, store, stream(1))
	spend(t, shared, undos[0])
	if !spend(t, store, stream(1)).Fits() {
		t.Error("refused although the lease is free")
	}
}
