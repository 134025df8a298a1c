package plans

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestStoresAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	const seeds, callsEach = 24, 80
	reached := tally{}
	scripts := make([][]call, seeds)
	wanted := make([][][]answer, seeds)
	for seed := range seeds {
		g := newGenerator(seed, reached)
		g.overdraftShare = 0.1
		scripts[seed] = newScript(t, g, callsEach)
		m := newModel(reached)
		for _, next := range scripts[seed] {
			wanted[seed] = append(wanted[seed], m.call(next.at, next.under.config, next.request))
		}
	}
	reached.require(t, admission, hugeAdmission, refusal, partialRefusal, look, tierMove, ownLimit,
		renameInUse, reorderInUse, rateChangeInUse, leftOverClaimed, shrinkBelowUsage, shrinkInDebt, secondShrink, regrowth,
		sharedCount, windowTurn, heldAcrossBillingDays)

	onEveryStore(t, seeds, func(c *client, seed int) {
		for i, next := range scripts[seed] {
			got, want := c.send(next), wanted[seed][i]
			if !slices.EqualFunc(got, want, agree) {
				c.fail(fmt.Sprintf("the model answers %v", want))
			}
		}
	})
}

// agree reports whether two answers are the same, but for the rounding of a wait to a microsecond.
func agree(got, want answer) bool {
	sameVerdict := (got.wait == 0) == (want.wait == 0)
	sameWait := (got.wait - want.wait).Abs() <= time.Microsecond
	return sameVerdict && sameWait && got.remaining == want.remaining
}
