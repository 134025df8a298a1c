package plans

import (
	"fmt"
	"testing"
	"time"
)

// The rules change up to a refusal, and then stand still while the client waits.
// It waits exactly as long as it was told, or else tries a little too early first.
// This needs no model, so it uses rates that make the stores round.
func TestRetryAfterIsTrue(t *testing.T) {
	t.Parallel()
	const seeds, callsEach = 12, 25
	// roundingTime is just over the time in which the slowest rate drains a millionth.
	const roundingTime = 4 * time.Millisecond
	// longestFollowed keeps the clock within its range.
	const longestFollowed = 100 * day
	scripts := make([][]call, seeds)
	for seed := range seeds {
		g := newGenerator(seed, tally{})
		g.rates = inexactRates
		scripts[seed] = newScript(t, g, callsEach)
	}

	onEveryStore(t, seeds, func(c *client, seed int) {
		// waited is how far the client's waits have put the script back.
		var waited time.Duration
		for i, next := range scripts[seed] {
			next.at = next.at.Add(waited)
			wait := longestWait(c.send(next))
			if wait == 0 || wait > longestFollowed {
				continue
			}
			retry := next
			retry.at = next.at.Add(wait)
			if i%2 == 1 {
				early := next
				early.at = next.at.Add(max(0, wait-roundingTime))
				if longestWait(c.send(early)) == 0 {
					c.fail(fmt.Sprintf("told to wait %v, but admitted sooner", wait))
				}
				// The early call may have rewritten a bucket, which rounds its level up to a millionth.
				retry.at = retry.at.Add(roundingTime)
			}
			if longestWait(c.send(retry)) != 0 {
				c.fail(fmt.Sprintf("told to wait %v, and refused after it", wait))
			}
			waited += retry.at.Sub(next.at)
		}
		if waited == 0 {
			c.fail("the seed reached no refusal that waiting can help")
		}
	})
}
