package ratelimit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestConstructorsCheckTheirInput(t *testing.T) {
	describe := func(limit ratelimit.Limit, err error) string {
		if errors.Is(err, ratelimit.ErrInvalid) {
			return err.Error()
		}
		return limit.String()
	}
	for want, got := range map[string]string{
		"token bucket of 0, refilled at 0.031536/year": describe(ratelimit.NewTokenBucket(0, ratelimit.MinPerSecond)),
		"leaky bucket of 5, leaking 2/s, waiting up ":  describe(ratelimit.NewLeakyBucket(5, 2, time.Second)),
		"1000000000000000 per 10 years":                describe(ratelimit.NewFixedWindow(ratelimit.MaxWindowSize, 10, ratelimit.Year)),
		"5 per hour, sliding":                          describe(ratelimit.NewSlidingWindow(5, 1, ratelimit.Hour)),
		"from 1e-09 to 1e+09 a second, not 0":          describe(ratelimit.NewTokenBucket(5, 0)),
		"must be 0 or more, not -1s":                   describe(ratelimit.NewLeakyBucket(5, 2, -time.Second)),
		"at most 10 years long, not 11 years":          describe(ratelimit.NewFixedWindow(5, 11, ratelimit.Year)),
		"needs a unit":                                 describe(ratelimit.NewSlidingWindow(5, 1, 0)),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUnknownAlgorithmsAndUnitsHaveNames(t *testing.T) {
	window := ratelimit.Window{Unit: 9, Count: 1}
	got := fmt.Sprintln(ratelimit.Algorithm(9), window, window.Length())
	if want := "Algorithm(9) Unit(9) 0s\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAllowRefusesWhenTheStoreFails(t *testing.T) {
	answer, err := ratelimit.Allow(t.Context(), &flaky{down: true}, bucket("a", 1, 1))
	if err == nil || answer.Allowed {
		t.Errorf("got %+v and the error %v", answer, err)
	}
}

// spendAndOverwrite reuses the memory of a charge for another as soon as Spend has returned.
func spendAndOverwrite(t *testing.T, store ratelimit.Store, charge ratelimit.Charge) {
	charges := []ratelimit.Charge{charge}
	_, _ = store.Spend(t.Context(), charges) // each test looks at what the call did
	charges[0] = quota("other", 100, 77)
}

func TestALateAnswerIsReconciledWithTheChargesThatWereSent(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := ratelimit.NewFallback(shared, ratelimit.FallbackOptions{Mode: ratelimit.DenyAll, Clock: clock.Now})
	shared.set(answeredLate)
	spendAndOverwrite(t, store, quota("a", 100, 5))
	shared.deliver()
	rig.Eventually(t, "the refused cost is given back", func() bool { return shared.used(t, quota("a", 100, 0)) == 0 })
}

func TestALateResetIsLearntForTheKeyThatWasSent(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := newFallback(shared, 1, clock.Now)
	shared.set(answeredLate)
	spendAndOverwrite(t, store.Strict(), changed(quota("a", 100, 60), ratelimit.Set, 0))
	shared.deliver()
	shared.set(neverSent)
	if got := drain(t, store, quota("a", 100, 1)); got != 40 {
		t.Errorf("admitted %d, want 40", got)
	}
}

func TestALateRefundInvalidatesTheRefusalOfTheKeyThatWasSent(t *testing.T) {
	clock := storetest.NewClock()
	shared := newTroubled(clock.Now)
	store := ratelimit.NewRefusals(shared, ratelimit.RefusalsOptions{Clock: clock.Now})
	drain(t, store, quota("a", 1, 1))
	shared.set(answeredLate)
	spendAndOverwrite(t, store, changed(quota("a", 1, 1), ratelimit.Refund, 0))
	shared.deliver()
	shared.set(answered)
	if !spend(t, store, quota("a", 1, 1)).Fits() {
		t.Error("refused after a refund")
	}
}
