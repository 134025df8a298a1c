package plans

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// The look gives the bucket a slow rate. The refusal after it must give back the
// fast one, though the same request was refused a moment before.
func TestARefusalAfterALookUnderOtherTermsIsTrue(t *testing.T) {
	fast := load(t, configWith(limit{algorithm: tokenBucket, size: 1, rate: 1}))
	slow := load(t, configWith(limit{algorithm: tokenBucket, size: 1, rate: 0.125}))
	at := func(elapsed time.Duration, under *loaded, cost int64) call {
		return call{storetest.Start.Add(elapsed), under, request{[]target{reads}, cost}}
	}
	onEveryStore(t, 1, func(c *client, _ int) {
		m := newModel(tally{})
		for _, next := range []call{at(0, fast, 1), at(0, fast, 1), at(0, slow, 0), at(0, fast, 1), at(time.Second, fast, 1)} {
			got, want := c.send(next), m.call(next.at, next.under.config, next.request)
			if !slices.EqualFunc(got, want, agree) {
				c.fail(fmt.Sprintf("the model answers %v", want))
			}
		}
	})
}
