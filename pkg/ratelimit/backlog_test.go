package ratelimit_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// fate is what a troubled store does with a call.
type fate int

const (
	answered fate = iota
	neverSent
	answeredLate
	chargedAndLost
	lostOnTheWay
)

// troubled is a store whose calls have the fate that a test chooses.
type troubled struct {
	ratelimit.Store
	mu   sync.Mutex
	fate fate
	// late has what reports each answer that is still on its way.
	late []func()
}

func newTroubled(now clock.Clock) *troubled {
	return &troubled{Store: ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: now})}
}

func (s *troubled) set(next fate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fate = next
}

func (s *troubled) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failure := errors.New("trouble")
	switch {
	case charges[0].Op == ratelimit.Undo: // these come from the background, whenever it runs
		return s.Store.Spend(ctx, charges)
	case s.fate == neverSent:
		return nil, ratelimit.NotSent(failure, charges)
	case s.fate == lostOnTheWay:
		return nil, failure
	}
	results, _ := s.Store.Spend(ctx, charges)
	switch s.fate {
	case chargedAndLost:
		return nil, failure
	case answeredLate:
		return nil, &ratelimit.Unanswered{Cause: failure, Then: func(report func([]ratelimit.Result)) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.late = append(s.late, func() { report(results) })
		}}
	}
	return results, nil
}

// deliver reports the late answers.
func (s *troubled) deliver() {
	s.mu.Lock()
	late := s.late
	s.late = nil
	s.mu.Unlock()
	for _, report := range late {
		report()
	}
}

func (s *troubled) used(t *testing.T, c ratelimit.Charge) uint64 {
	t.Helper()
	c.Cost, c.Overdraft = 0, ratelimit.NoOverdraft
	return spend(t, s.Store, c).Used
}

func quota(key string, size, cost uint64) ratelimit.Charge {
	window := ratelimit.Window{Unit: ratelimit.Month, Count: 1}
	return ratelimit.Charge{Key: key, Cost: cost, Limit: ratelimit.Limit{Algorithm: ratelimit.FixedWindow, Size: size, Window: window}}
}

func TestWhatTheSharedStoreIsChargedAfterAnOutage(t *testing.T) {
	incurred := quota("a", 100, 30)
	incurred.Overdraft = ratelimit.AlwaysOverdraw
	for name, c := range map[string]struct {
		mode     ratelimit.Mode
		replicas int
		fate     fate
		charge   ratelimit.Charge
		calls    int
		thenWait time.Duration
		want     uint64
	}{
		"what was never sent":               {fate: neverSent, charge: quota("a", 100, 1), calls: 40, want: 40},
		"only what was admitted":            {fate: neverSent, charge: quota("a", 100, 1), calls: 140, want: 100},
		"this replica's share":              {replicas: 4, fate: neverSent, charge: quota("a", 100, 1), calls: 40, want: 25},
		"nothing twice, after a late reply": {fate: answeredLate, charge: quota("a", 100, 1), calls: 40, want: 40},
		"nothing twice, after a lost reply": {fate: chargedAndLost, charge: quota("a", 100, 1), calls: 40, want: 40},
		"nothing whose fate is unknown":     {fate: lostOnTheWay, charge: quota("a", 100, 1), calls: 40, want: 0},
		"nothing of a month that is over":   {fate: neverSent, charge: quota("a", 100, 1), calls: 40, thenWait: 32 * 24 * time.Hour, want: 0},
		"what has not drained":              {fate: neverSent, charge: bucket("a", 100, 1), calls: 40, thenWait: 15 * time.Second, want: 25},
		"all that was let in":               {mode: ratelimit.AllowAll, fate: neverSent, charge: quota("a", 100, 1), calls: 140, want: 140},
		"no debt for what was let in":       {mode: ratelimit.AllowAll, fate: neverSent, charge: bucket("a", 100, 1), calls: 140, want: 100},
		"nothing that was denied":           {mode: ratelimit.DenyAll, fate: answeredLate, charge: quota("a", 100, 1), calls: 40, want: 0},
		"an incurred cost, though denied":   {mode: ratelimit.DenyAll, fate: neverSent, charge: incurred, calls: 5, want: 150},
	} {
		t.Run(name, func(t *testing.T) {
			clock := storetest.NewClock()
			shared := newTroubled(clock.Now)
			store := ratelimit.NewFallback(shared, ratelimit.FallbackOptions{
				Mode: c.mode, Replicas: func() int { return max(1, c.replicas) }, Clock: clock.Now,
			})
			shared.set(c.fate)
			for range c.calls {
				result := spend(t, store, c.charge)
				byMode := c.mode != ratelimit.Share
				if result.Unchecked != byMode || byMode && result.Fits() != (c.mode == ratelimit.AllowAll) {
					t.Fatalf("got %+v", result)
				}
			}
			store.Flush() // in vain
			clock.Advance(c.thenWait)
			shared.set(answered)
			shared.deliver()
			store.Flush()
			store.Flush()
			rig.Eventually(t, fmt.Sprint("the shared store has ", c.want), func() bool { return shared.used(t, c.charge) == c.want })

			for range 3 {
				clock.Advance(time.Second)
				store.Flush()
			}
			if keys, dropped := store.Backlog(); keys != 0 || dropped != 0 {
				t.Errorf("the backlog has %d keys, and dropped %d charges", keys, dropped)
			}
		})
	}
}

func TestTheSharedStoreAdmitsNothingThatTheBacklogHasSpent(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(neverSent)
	spend(t, store, quota("a", 100, 90))
	shared.set(answered)
	spend(t, shared, quota("a", 100, 7)) // through a replica that this one has not counted yet
	if got := drain(t, store, quota("a", 100, 1)); got != 3 {
		t.Errorf("admitted %d before the backlog was flushed, want 3", got)
	}
	store.Flush()
	rig.Eventually(t, "the shared store has all", func() bool { return shared.used(t, quota("a", 100, 0)) == 100 })
}

// queued is a shared store that runs a function while a call waits to be taken up.
type queued struct {
	ratelimit.Store
	meanwhile func()
}

func (s *queued) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	if meanwhile := s.meanwhile; meanwhile != nil {
		s.meanwhile = nil
		meanwhile()
	}
	return s.Store.Spend(ctx, charges)
}

func TestACallThatWaitsLeavesRoomForWhatIsAdmittedMeanwhile(t *testing.T) {
	for name, charge := range map[string]ratelimit.Charge{"a window": quota("a", 100, 60), "a bucket": bucket("a", 100, 60)} {
		clock := storetest.NewClock()
		shared := newTroubled(clock.Now)
		queue := &queued{Store: shared}
		store := newFallback(queue, 1, clock.Now)
		queue.meanwhile = func() {
			shared.set(neverSent)
			spend(t, store, charge)
			shared.set(answered)
		}
		result := spend(t, store, charge)
		if result.Degraded || result.RetryAfter != time.Second || result.Remaining != 40 || shared.used(t, charge) != 0 {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}

func TestAFullBacklogKeepsRoomForKnownClients(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := ratelimit.NewFallback(shared, ratelimit.FallbackOptions{MaxKeys: 20, Clock: clock.Now})
	shared.set(neverSent)
	for i := range 30 {
		if got := drain(t, store, quota(fmt.Sprint(i), 2, 1)); got != 2 {
			t.Fatalf("visitor %d was admitted %d times on a limit of 2", i, got)
		}
	}
	customer := quota("customer", 100, 5)
	customer.Protected = true
	spend(t, store, customer)
	if keys, dropped := store.Backlog(); keys != 11 || dropped != 40 {
		t.Errorf("the backlog has %d keys and dropped %d charges, want 11 and 40", keys, dropped)
	}
	shared.set(answered)
	store.Flush()
	if got := shared.used(t, customer); got != 5 {
		t.Errorf("the customer was charged %d, want 5", got)
	}
}

// Whichever calls are answered, late or never sent, the shared store ends with what was admitted.
func TestRandomTroubleChargesEachAdmissionOnce(t *testing.T) {
	for seed := range uint64(200) {
		clock := storetest.NewClock()
		// As in Redis, no two answers have the same time. Only that tells a late one from a new one.
		ticking := func() time.Time {
			clock.Advance(time.Microsecond)
			return clock.Now()
		}
		dice, shared := storetest.NewDice(seed), newTroubled(ticking)
		store := newFallback(shared, 1, clock.Now)
		const size = 150
		own, all := quota("own", size, 0), quota("all", 10*size, 0)
		var admitted uint64
		for range 120 {
			clock.Advance(time.Duration(1+dice.IntN(100)) * time.Millisecond)
			if dice.IntN(5) == 0 {
				shared.set([]fate{answered, neverSent, answeredLate}[dice.IntN(3)])
			}
			if dice.IntN(5) == 0 {
				shared.deliver()
			}
			if dice.IntN(10) == 0 {
				store.Flush()
			}
			own.Cost = 1 + dice.Uint64N(3)
			all.Cost = own.Cost
			charges := []ratelimit.Charge{own, all}
			if ratelimit.RetryAfter(charges, storetest.Spend(t.Context(), t, store, charges...)) == 0 {
				admitted += own.Cost
			}
		}
		shared.set(answered)
		shared.deliver()
		store.Flush()
		if admitted > size || admitted < size*9/10 {
			t.Fatalf("seed %d: admitted %d of %d", seed, admitted, size)
		}
		rig.Eventually(t, fmt.Sprintf("seed %d: both limits have the %d that were admitted", seed, admitted), func() bool {
			return shared.used(t, own) == admitted && shared.used(t, all) == admitted
		})
	}
}
