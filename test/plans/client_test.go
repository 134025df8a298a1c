package plans

import (
	"fmt"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
)

// client makes one seed's calls to one store.
type client struct {
	t     *testing.T
	name  string
	store ratelimit.Store
	clock *clock.Manual
	// calls and answers are those so far, for the report of a failure.
	calls   []call
	answers [][]answer
}

// send makes a call, and returns the answer of each limit.
func (c *client) send(next call) []answer {
	c.t.Helper()
	c.clock.Set(next.at)
	charges := next.under.charges(c.t, c.name, next.request)
	results := storetest.Spend(c.t.Context(), c.t, c.store, charges...)
	var answers []answer
	for _, result := range results {
		answers = append(answers, answer{remaining: int64(result.Remaining), wait: result.RetryAfter})
	}
	c.calls = append(c.calls, next)
	c.answers = append(c.answers, answers)
	if verdict := ratelimit.RetryAfter(charges, results); verdict != longestWait(answers) {
		c.fail(fmt.Sprintf("the verdict is a wait of %v, which is not the longest of its limits", verdict))
	}
	admitted := longestWait(answers) == 0
	for i, result := range results {
		owed := admitted || charges[i].Overdraft != ratelimit.NoOverdraft
		if charges[i].HasCost() && result.Charged != owed {
			c.fail(fmt.Sprintf("limit %d has Charged %t, although admitted is %t", i, result.Charged, admitted))
		}
	}
	return answers
}

// fail ends the seed's test with its latest calls and a message.
func (c *client) fail(message string) {
	c.t.Helper()
	const shown = 12
	for i := max(0, len(c.calls)-shown); i < len(c.calls); i++ {
		c.t.Logf("call %d: %v\n\tanswers: %v", i, c.calls[i], c.answers[i])
	}
	c.t.Fatal(message)
}

func (a answer) String() string {
	if a.wait == ratelimit.Never {
		return fmt.Sprintf("(%d left, never)", a.remaining)
	}
	return fmt.Sprintf("(%d left, wait %v)", a.remaining, a.wait)
}
