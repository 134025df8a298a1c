package plans

import (
	"fmt"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// During a rollout, replicas with old and new rules take a client's calls in
// turn. Each call then shrinks or grows the bucket, which must not refill it.
func TestAlternatingRulesAdmitNoMoreThanTheLargerCapacityAndBothRates(t *testing.T) {
	t.Parallel()
	const seeds, callsEach = 8, 40
	onEveryStore(t, seeds, func(c *client, seed int) {
		g := newGenerator(seed, tally{})
		g.profile = profile{sizes: smallSizes}
		first, second := g.newBucket(), g.newBucket()
		first.name = pick(g, []string{"", "a"})
		second.name = pick(g, []string{"", "a", "b"})
		firstList, secondList := []limit{first}, []limit{second}
		if seed%2 == 1 {
			// The bucket keeps its name, and takes second place behind a new one.
			first.name, second.name = "a", "a"
			added := limit{name: "added", algorithm: tokenBucket, size: 1000, rate: 10}
			firstList, secondList = []limit{first}, []limit{added, second}
		}
		rules := []*loaded{load(c.t, configWith(firstList...)), load(c.t, configWith(secondList...))}

		now := storetest.Start
		var got, refused int64
		for i := range callsEach {
			under := rules[i%2]
			cost := 1 + g.Int64N([]int64{first.size, second.size}[i%2])
			if longestWait(c.send(call{now, under, request{[]target{reads}, cost}})) == 0 {
				got += cost
			} else {
				refused++
			}
			most := max(first.size, second.size) + drained(first.rate+second.rate, now.Sub(storetest.Start))/million
			if got > most {
				c.fail(fmt.Sprintf("got %d, but the larger capacity and both rates give %d", got, most))
			}
			now = now.Add(g.upTo(150 * time.Millisecond))
		}
		if refused == 0 {
			c.fail("the seed reached no refusal")
		}
	})
}
