// Package clock is the time that limits, accounts and billing periods go by.
//
// Each part that needs the time takes a [Clock] in its options, and a replica
// gives all of its parts the same one. A test passes a [Manual] clock and moves
// it. Timeouts and measured durations always use the machine's time.
package clock

import (
	"sync/atomic"
	"time"
)

// Tolerance is how far apart two clocks may be and still agree.
const Tolerance = time.Minute

// Clock returns the current time. A nil Clock is the machine's.
type Clock func() time.Time

// Now returns the current time.
func (c Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return c()
}

// Manual is a clock that stands still until it is moved. Its Now method is a
// [Clock]. It is safe for concurrent use.
type Manual struct{ unixNano atomic.Int64 }

// NewManual returns a clock that shows start.
func NewManual(start time.Time) *Manual {
	m := &Manual{}
	m.Set(start)
	return m
}

// Now returns the time that the clock shows, in UTC.
func (m *Manual) Now() time.Time { return time.Unix(0, m.unixNano.Load()).UTC() }

// Set moves the clock to a time, which may be an earlier one.
func (m *Manual) Set(to time.Time) { m.unixNano.Store(to.UnixNano()) }

// Advance moves the clock by a duration.
func (m *Manual) Advance(by time.Duration) { m.unixNano.Add(int64(by)) }
