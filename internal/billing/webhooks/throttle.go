package webhooks

import "time"

const (
	// maxInFlight is the most attempts that one replica has under way.
	maxInFlight = 32
	// initialInFlight is the same for a replica that has had no reply yet.
	initialInFlight = 4

	// The longest pauses between two attempts: for a receiver that is down or overloaded, and for one that refuses events.
	longestOutagePause  = 10 * time.Second
	longestRefusalPause = time.Second
)

// throttle keeps a replica from trying the whole outbox on a receiver that fails.
// Each success allows one more attempt at a time, and each failure half as many.
// While nothing succeeds, there is also a growing pause between attempts.
type throttle struct {
	// limit is how many attempts may be under way.
	limit int
	// failingSince is the time of the first failure since the last success, or zero.
	failingSince time.Time
	pausedUntil  time.Time
}

func newThrottle() throttle { return throttle{limit: initialInFlight} }

// room returns how many attempts may start beside those in flight.
func (t *throttle) room(now time.Time, inFlight int) int {
	if now.Before(t.pausedUntil) {
		return 0
	}
	return max(0, t.limit-inFlight)
}

// succeeded takes note of a delivery.
func (t *throttle) succeeded() {
	t.limit = min(t.limit+1, maxInFlight)
	t.failingSince = time.Time{}
}

// failed takes note of an attempt that failed.
func (t *throttle) failed(now time.Time, why *failure) {
	t.limit = max(t.limit/2, 1)
	if t.failingSince.IsZero() {
		t.failingSince = now
	}
	longest := longestRefusalPause
	if why.unavailable {
		longest = longestOutagePause
	}
	until := now.Add(min(now.Sub(t.failingSince)/4, longest))
	if until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
}
