package ratelimit_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// withCredit is a charge on a monthly quota of 100. From the second month
// on, what the month before used above 60 counts against it.
func withCredit(cost uint64) ratelimit.Charge {
	c := quota("a", 100, cost)
	_, firstEnd := ratelimit.WindowAt(c.Limit.Window, ratelimit.TimeOf(storetest.Start))
	c.Carry = &ratelimit.Carry{Since: firstEnd, Above: 60, Most: 40}
	return c
}

const january = 31 * 24 * time.Hour

func TestAnOutageSharesWhatACarryLeavesAndChargesOnlyItsOwnCosts(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 2, clock.Now)
	spend(t, store, withCredit(90))
	clock.Advance(january + time.Second)
	shared.set(neverSent)
	if got := drain(t, store, withCredit(1)); got != 35 {
		t.Errorf("admitted %d, want half of 70", got)
	}
	shared.set(answered)
	store.Flush()
	if got := spend(t, shared, withCredit(0)); got.Used != 35 || got.Remaining != 35 {
		t.Errorf("the shared store has %d used and %d remaining, want 35 of each", got.Used, got.Remaining)
	}
}

func TestAnOutageCarriesItsOwnCostsOverAWindowsEnd(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(neverSent)
	spend(t, store, withCredit(90))
	clock.Advance(january + time.Second)
	store.Flush() // in vain
	if got := drain(t, store, withCredit(1)); got != 70 {
		t.Errorf("admitted %d, want 70", got)
	}
	shared.set(answered)
	store.Flush()
	if got := shared.used(t, withCredit(0)); got != 70 {
		t.Errorf("the new month was charged %d, want its own 70", got)
	}
}

func TestWhatIsCarriedKeepsNoCostOfAnEndedWindowInTheBacklog(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(neverSent)
	spend(t, store, withCredit(90))
	clock.Advance(january)
	shared.set(answered)
	store.Flush()
	if got := shared.used(t, withCredit(0)); got != 0 {
		t.Errorf("the new month was charged %d of the old one's costs", got)
	}
}
