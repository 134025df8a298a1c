package ratelimit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

func TestRefusalsConform(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, now clock.Clock) ratelimit.Store {
		return ratelimit.NewRefusals(newFlaky(now), ratelimit.RefusalsOptions{Clock: now})
	})
}

// exhausted returns a store that has just refused a cost of 2 on an empty bucket of 10.
func exhausted(t *testing.T) (*ratelimit.Refusals, *flaky, *clock.Manual) {
	clock := storetest.NewClock()
	shared := newFlaky(clock.Now)
	store := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Clock: clock.Now})
	spend(t, store, bucket("a", 10, 10))
	spend(t, store, bucket("a", 10, 2))
	shared.calls.Store(0)
	return store, shared, clock
}

func changed(c ratelimit.Charge, op ratelimit.Op, overdraft ratelimit.Overdraft) ratelimit.Charge {
	c.Op, c.Overdraft = op, overdraft
	return c
}

func TestWhichRequestsARefusalAnswers(t *testing.T) {
	same := bucket("a", 10, 2)
	for name, c := range map[string]struct {
		after    time.Duration
		charges  []ratelimit.Charge
		answered bool
	}{
		"the same":               {charges: []ratelimit.Charge{same}, answered: true},
		"a larger cost":          {charges: []ratelimit.Charge{bucket("a", 10, 3)}, answered: true},
		"late in its life":       {after: ratelimit.RefusalLife - 1, charges: []ratelimit.Charge{same}, answered: true},
		"after its life":         {after: ratelimit.RefusalLife, charges: []ratelimit.Charge{same}},
		"a smaller cost":         {charges: []ratelimit.Charge{bucket("a", 10, 1)}},
		"a look":                 {charges: []ratelimit.Charge{bucket("a", 10, 0)}},
		"a raised limit":         {charges: []ratelimit.Charge{bucket("a", 11, 2)}},
		"another client":         {charges: []ratelimit.Charge{bucket("b", 10, 2)}},
		"beside an unseen limit": {charges: []ratelimit.Charge{same, bucket("b", 10, 2)}},
		"a refund":               {charges: []ratelimit.Charge{changed(same, ratelimit.Refund, 0)}},
		"an overdraft":           {charges: []ratelimit.Charge{changed(same, ratelimit.Spend, ratelimit.AlwaysOverdraw)}},
	} {
		t.Run(name, func(t *testing.T) {
			store, shared, clock := exhausted(t)
			clock.Advance(c.after)
			result := storetest.Spend(t.Context(), t, store, c.charges...)[0]
			if result.Remembered != c.answered || (shared.calls.Load() == 0) != c.answered {
				t.Errorf("got %+v after %d calls of the shared store", result, shared.calls.Load())
			}
		})
	}
}

func TestAResetHoldsAtOnceHereAndSoonElsewhere(t *testing.T) {
	reset := changed(bucket("a", 10, 0), ratelimit.Set, 0)
	store, _, _ := exhausted(t)
	if spend(t, store, reset); !spend(t, store, bucket("a", 10, 2)).Fits() {
		t.Error("refused after a reset through the same replica")
	}

	store, shared, clock := exhausted(t)
	spend(t, shared, reset)
	if clock.Advance(ratelimit.RefusalLife); !spend(t, store, bucket("a", 10, 2)).Fits() {
		t.Error("still refused after a reset through another replica")
	}
}

func TestProvisionalUsageIsBelievedForAsLongAsItHasStoodStill(t *testing.T) {
	clock := storetest.NewClock()
	shared := newFlaky(clock.Now)
	store := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Provisional: func() bool { return true }, Clock: clock.Now})
	one := bucket("a", 1, 1)
	flood := func(millis int) {
		for range millis {
			if clock.Advance(time.Millisecond); spend(t, store, one).Fits() {
				t.Fatal("an empty bucket admitted a request")
			}
		}
	}

	spend(t, shared, one) // another replica holds the token
	flood(2)
	spend(t, shared, changed(one, ratelimit.Refund, 0))
	if clock.Advance(time.Millisecond); !spend(t, store, one).Fits() {
		t.Error("a hold of 2 ms still refuses 1 ms after its end")
	}

	shared.calls.Store(0)
	if flood(400); shared.calls.Load() != 9 {
		t.Errorf("%d of 400 calls reached the store; want those at 1, 2, 4 … 256 ms", shared.calls.Load())
	}
}

// delayed runs meanwhile, once, between a store's verdict and its answer.
type delayed struct {
	ratelimit.Store
	meanwhile func()
}

func (d *delayed) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	results, err := d.Store.Spend(ctx, charges)
	if meanwhile := d.meanwhile; meanwhile != nil {
		d.meanwhile = nil
		meanwhile()
	}
	return results, err
}

func TestASlowRefusalIsNotBelievedTooLong(t *testing.T) {
	refund := changed(bucket("a", 10, 10), ratelimit.Refund, 0)
	for name, meanwhile := range map[string]func(ratelimit.Store, *clock.Manual){
		"the token arrives": func(_ ratelimit.Store, clock *clock.Manual) { clock.Advance(100 * time.Millisecond) },
		"a refund overtakes it": func(store ratelimit.Store, clock *clock.Manual) {
			clock.Advance(time.Millisecond)
			spend(t, store, refund)
		},
	} {
		clock := storetest.NewClock()
		shared := &delayed{Store: newFlaky(clock.Now)}
		store := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Clock: clock.Now})
		spend(t, store, bucket("a", 10, 10))
		clock.Advance(900 * time.Millisecond)
		shared.meanwhile = func() { meanwhile(store, clock) }
		if spend(t, store, bucket("a", 10, 1)).Fits() || !spend(t, store, bucket("a", 10, 1)).Fits() {
			t.Errorf("%s: want a refusal, and then none", name)
		}
	}
}

func TestRefusalsChangeNoResult(t *testing.T) {
	remembered := 0
	for seed := range uint64(200) {
		clock := storetest.NewClock()
		dice, plain := storetest.NewDice(seed), newFlaky(clock.Now)
		store := ratelimit.NewRefusals(newFlaky(clock.Now), ratelimit.RefusalsOptions{Provisional: func() bool { return seed%2 == 0 }, Clock: clock.Now})
		limits := []ratelimit.Limit{dice.Limit(), dice.Limit()}
		var quota *ratelimit.Quota
		if seed%3 == 0 {
			limits[0] = dice.QuotaLimit()
			quota = dice.Quota(limits[0])
		}
		for range 100 {
			clock.Advance(time.Duration(dice.IntN(50_000)) * time.Microsecond)
			charges := make([]ratelimit.Charge, 1+dice.IntN(3))
			for i := range charges {
				n := dice.IntN(len(limits))
				charges[i] = ratelimit.Charge{Key: fmt.Sprint(n), Limit: limits[n], Cost: dice.Cost(limits[n]), Shadow: dice.IntN(10) == 0}
				if n == 0 {
					charges[i].Quota = quota
				}
				if dice.IntN(30) == 0 {
					charges[i].Op = ratelimit.Refund
				}
			}
			want := storetest.Spend(t.Context(), t, plain, charges...)
			for i, got := range storetest.Spend(t.Context(), t, store, charges...) {
				if got.Remembered {
					remembered++
				}
				if got.Quota != nil && *got.Quota == *want[i].Quota {
					got.Quota = want[i].Quota
				}
				// A usage that has drained reads the same, whether or not it has expired.
				if got.Remembered, got.Usage = false, want[i].Usage; got != want[i] {
					t.Fatalf("seed %d: %+v\n got %+v\nwant %+v", seed, charges, got, want[i])
				}
			}
		}
	}
	if remembered < 1000 {
		t.Errorf("only %d results came from memory", remembered)
	}
}
