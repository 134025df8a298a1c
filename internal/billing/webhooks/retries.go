package webhooks

import (
	"math/rand/v2"
	"time"
)

// The schedule of one delivery's retries.
const (
	shortestWait = 2 * time.Second
	longestWait  = time.Hour
	// retryPeriod is how long after its first failure a delivery gets its last attempt. It outlasts a long weekend.
	retryPeriod = 4 * 24 * time.Hour
)

// nextAttempt returns when to retry a delivery that has just failed again, or false
// if its retries are over. It waits as long as it has been failing, so each wait is
// twice the last. Up to a tenth is taken off, to spread deliveries that failed together.
func nextAttempt(failingSince, now time.Time) (_ time.Time, retry bool) {
	failingFor := now.Sub(failingSince)
	if failingFor >= retryPeriod {
		return time.Time{}, false
	}
	wait := min(max(failingFor, shortestWait), longestWait)
	wait -= rand.N(wait / 10)
	return now.Add(min(wait, retryPeriod-failingFor)), true
}
