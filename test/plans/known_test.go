package plans

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

var runKnown = flag.Bool("known", false, "run the cases in which a store is known to differ from the model")

// These are the smallest scripts on which some store differs from the model.
// More seeds of [TestStoresAgreeWithTheModel] reach the cases of Refusals and Redis Cluster too.
func TestKnownDifferences(t *testing.T) {
	if !*runKnown {
		t.Skip("these fail until the stores are mended; run them with -known")
	}
	for name, script := range map[string][]call{
		"a look under new terms, behind Refusals":    lookAfterRefusal(t),
		"an undone charge replaces a lapsed count":   undoOverLapsedCount(t),
		"an undone charge counts as the last charge": undoAsLastCharge(t),
		"a huge sliding window is off by 1":          hugeSlidingWindow(t),
	} {
		t.Run(name, func(t *testing.T) {
			onEveryStore(t, 1, func(c *client, _ int) {
				m := newModel(tally{})
				for _, next := range script {
					got, want := c.send(next), m.call(next.at, next.under.config, next.request)
					if !slices.EqualFunc(got, want, agree) {
						c.fail(fmt.Sprintf("the model answers %v", want))
					}
				}
			})
		})
	}
}

func callAt(elapsed time.Duration, under *loaded, cost int64, targets ...target) call {
	return call{storetest.Start.Add(elapsed), under, request{targets, cost}}
}

// The look gives the bucket a slow rate. The refusal after it must give back the fast one.
func lookAfterRefusal(t *testing.T) []call {
	fast := load(t, configWith(limit{algorithm: tokenBucket, size: 1, rate: 1}))
	slow := load(t, configWith(limit{algorithm: tokenBucket, size: 1, rate: 0.125}))
	return []call{
		callAt(0, fast, 1, reads),
		callAt(0, fast, 1, reads),
		callAt(0, slow, 0, reads),
		callAt(0, fast, 1, reads),
		callAt(time.Second, fast, 1, reads),
	}
}

// monthly returns a quota of 10. The site refuses a cost of 2, which Redis Cluster then undoes on the quota.
func monthly(t *testing.T, b billing) *loaded {
	c := configWith(limit{algorithm: fixedWindow, size: 10, unit: "month"})
	c.billing = b
	return load(t, c)
}

func undoOverLapsedCount(t *testing.T) []call {
	before := billing{day: 11}
	moved := before.movedTo(2, storetest.Start.Add(14*day))
	return []call{
		callAt(6*day, monthly(t, before), 4, reads),
		callAt(14*day, monthly(t, before), 2, reads, site),
		callAt(14*day, monthly(t, moved), 0, reads),
	}
}

func undoAsLastCharge(t *testing.T) []call {
	before := billing{day: 1}
	moved := before.movedTo(11, storetest.Start.Add(19*day))
	movedBack := moved.movedTo(1, storetest.Start.Add(35*day))
	return []call{
		callAt(4*day, monthly(t, before), 4, reads),
		callAt(35*day, monthly(t, moved), 2, reads, site),
		callAt(35*day, monthly(t, movedBack), 0, reads),
	}
}

func hugeSlidingWindow(t *testing.T) []call {
	under := load(t, configWith(limit{algorithm: slidingWindow, size: 1e15, unit: "day"}))
	return []call{
		callAt(0, under, 896834436537134, reads),
		callAt(day+6*time.Hour+6*time.Minute+6369*time.Millisecond, under, 0, reads),
	}
}
