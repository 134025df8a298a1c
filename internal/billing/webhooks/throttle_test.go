package webhooks

import (
	"testing"
	"time"
)

func TestAFailingReceiverGetsFewAttemptsUntilItRecovers(t *testing.T) {
	for _, c := range []struct {
		why failure
		// The bounds on the attempts in an hour.
		fewest, most int
	}{
		{failure{unavailable: true}, 360, 450},
		{failure{}, 3600, 3700},
	} {
		limiter, attempts := throttle{limit: maxInFlight}, 0
		for now := testStart; now.Before(testStart.Add(time.Hour)); now = now.Add(gatherTime) {
			for range limiter.room(now, 0) {
				attempts++
				limiter.failed(now, &c.why)
			}
		}
		if attempts < c.fewest || attempts > c.most {
			t.Errorf("%+v gets %d attempts in an hour, want %d to %d", c.why, attempts, c.fewest, c.most)
		}

		recovered := testStart.Add(time.Hour + time.Minute)
		for _, want := range []int{1, 2, 4, 8, 16, 32, 32} {
			if got := limiter.room(recovered, 0); got != want {
				t.Fatalf("a receiver that has recovered gets %d at once, want %d", got, want)
			}
			for range want {
				limiter.succeeded()
			}
		}
	}
}
