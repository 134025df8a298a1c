package ratelimit_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// These tests change something while a key has a backlog.

func TestNoBacklogIsLostWhenReplicasLeave(t *testing.T) {
	clock := storetest.NewClock()
	shared, replicas := newTroubled(clock.Now), 3
	store := ratelimit.NewFallback(shared, ratelimit.FallbackOptions{Replicas: func() int { return replicas }, Clock: clock.Now})
	shared.set(neverSent)
	spend(t, store, quota("a", 1000, 90))

	replicas = 1
	shared.set(answered)
	spend(t, store, quota("a", 1000, 1))
	store.Flush()
	if got := shared.used(t, quota("a", 1000, 0)); got != 91 {
		t.Errorf("the shared store has %d, want 91", got)
	}
}

func TestASecondOutageHandsOutNoLimitTwice(t *testing.T) {
	perSecond := quota("a", 10, 1)
	perSecond.Limit.Window = ratelimit.Window{Unit: ratelimit.Second, Count: 1}
	quickBucket := bucket("a", 10, 1)
	quickBucket.Limit.PerSecond = 10
	for name, charge := range map[string]ratelimit.Charge{"a window": perSecond, "a bucket": quickBucket} {
		t.Run(name, func(t *testing.T) {
			clock := storetest.NewClock()
			shared := newTroubled(clock.Now)
			store := newFallback(shared, 1, clock.Now)
			shared.set(neverSent)
			spend(t, store, charge)
			shared.set(answered)
			store.Flush()

			shared.set(neverSent)
			for second := range 4 {
				clock.Advance(time.Second)
				admitted := drain(t, store, charge)
				store.Flush()
				if admitted += drain(t, store, charge); admitted != 10 {
					t.Errorf("admitted %d of 10 in second %d", admitted, second)
				}
			}
		})
	}
}

func TestAnUndoGivesBackOnlyItsOwnCost(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(answeredLate)
	spend(t, store, quota("a", 100, 90))
	last := quota("a", 100, 1)
	spend(t, store, last.Undo(*spend(t, store, last)))
	shared.set(neverSent)
	// The undo reaches the shared store in the background. Its answer has the 90 too.
	if got := drain(t, store, quota("a", 100, 1)); got > 10 {
		t.Errorf("admitted %d, with 10 left", got)
	}
}

func TestNewRulesInAnOutageLeaveNoBucketInDebt(t *testing.T) {
	for name, rename := range map[string]bool{"the same bucket": false, "a renamed bucket": true} {
		t.Run(name, func(t *testing.T) {
			clock := storetest.NewClock()
			shared := newTroubled(clock.Now)
			store := newFallback(shared, 1, clock.Now)
			shared.set(neverSent)
			charge, bucketName := bucket("a", 100, 1), "rate"
			for range 3 {
				if rename {
					bucketName += "+"
				}
				charge.Group = new(ratelimit.Group)
				charge.Place = charge.Group.AddBucket(bucketName, &charge.Limit)
				clock.Advance(100 * time.Second)
				drain(t, store, charge)
				store.Flush() // in vain
			}
			shared.set(answered)
			store.Flush()
			if got := shared.used(t, charge); got != 100 {
				t.Errorf("the shared store has %d in a bucket of 100", got)
			}
		})
	}
}

// alwaysLate answers each call only after it has been given up.
type alwaysLate struct{ ratelimit.Store }

func (s alwaysLate) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	results, err := s.Store.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	then := func(report func([]ratelimit.Result)) { go report(results) }
	return nil, &ratelimit.Unanswered{Cause: context.DeadlineExceeded, Then: then}
}

func TestRunEndsByChargingASlowStoreTheWholeBacklog(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(alwaysLate{shared}, 1, clock.Now)
	shared.set(neverSent)
	var charges []ratelimit.Charge
	for key := range 1200 {
		charges = append(charges, quota(strconv.Itoa(key), 100, 7))
		spend(t, store, charges[key])
	}

	shared.set(answered)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	store.Run(ended)
	for _, charge := range charges {
		if got := shared.used(t, charge); got != 7 {
			t.Fatalf("key %s was charged %d, want 7", charge.Key, got)
		}
	}
}

func TestCostsOfAnEndedWindowTakeNoRoomInTheNext(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 3, clock.Now)
	charge := quota("a", 90, 30)
	charge.Limit.Window = ratelimit.Window{Unit: ratelimit.Second, Count: 1}
	shared.set(neverSent)
	spend(t, store, charge)
	shared.set(answered)
	store.Flush()

	clock.Advance(time.Second)
	charge.Cost = 1
	if got := drain(t, store, charge); got != 90 {
		t.Errorf("admitted %d of 90", got)
	}
}

func TestAResetClearsOnlyTheBacklogFromBeforeIt(t *testing.T) {
	for name, hadBacklog := range map[string]bool{"with a backlog": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			clock := storetest.NewClock()
			shared := newTroubled(clock.Now)
			store := newFallback(shared, 1, clock.Now)
			if hadBacklog {
				shared.set(neverSent)
				spend(t, store, quota("a", 100, 50))
				shared.set(answered)
			}
			reset := quota("a", 100, 5)
			reset.Op = ratelimit.Set
			announced := *spend(t, store.Strict(), reset)

			clock.Advance(time.Second)
			shared.set(neverSent)
			spend(t, store, quota("a", 100, 20))
			shared.set(answered)
			store.Learn([]ratelimit.Charge{reset}, []ratelimit.Result{announced})
			store.Flush()
			if got := shared.used(t, quota("a", 100, 0)); got != 25 {
				t.Errorf("the shared store has %d, want 25", got)
			}
		})
	}
}

func TestAKeyKeepsItsUsageThroughAnOutageWhateverBecameOfItsCalls(t *testing.T) {
	for name, fate := range map[string]fate{"never sent": neverSent, "never answered": lostOnTheWay} {
		clock := storetest.NewClock()
		shared := newTroubled(clock.Now)
		store := newFallback(shared, 1, clock.Now)
		sliding, _ := ratelimit.NewSlidingWindow(100, 1, ratelimit.Minute)
		clock.Set(clock.Now().Truncate(time.Minute))
		shared.set(fate)
		drain(t, store, sliding.Charge("a", 1))
		clock.Advance(75 * time.Second)
		store.Flush()
		if got := drain(t, store, sliding.Charge("a", 1)); got != 25 {
			t.Errorf("%s: admitted %d, want the 25 that have faded", name, got)
		}
	}
}
