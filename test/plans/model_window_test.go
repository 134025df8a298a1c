package plans

import (
	"math/big"
	"sort"
	"time"
)

// count is what the windows of one target, algorithm and length have used.
type count struct {
	used int64
	// firstEnd is the end of the window in which the count began.
	firstEnd   time.Time
	lastCharge time.Time
	// previous is, for a sliding window, the count of the window before.
	previous int64
}

// holdsFrom reports whether the count holds in a window that starts at start.
func (c *count) holdsFrom(start time.Time) bool { return !start.After(c.lastCharge) }

// countView is a count as a fixed window sees it during one call.
type countView struct {
	count    *count
	calendar calendar
	now      time.Time
}

func (v countView) usedAt(t time.Time) int64 {
	start, _ := v.calendar.window(t)
	if v.count.holdsFrom(start) {
		return v.count.used
	}
	return 0
}

func (v countView) remaining(size int64) int64 { return max(0, size-v.usedAt(v.now)) }

func (v countView) wait(_, _ int64) time.Duration { return v.calendar.end(v.now).Sub(v.now) }

func (v countView) add(cost int64) {
	if v.usedAt(v.now) == 0 {
		*v.count = count{firstEnd: v.calendar.end(v.now)}
	}
	v.count.used += cost
	v.count.lastCharge = v.now
}

func (v countView) noteKinds(reached tally) {
	end := v.calendar.end(v.now)
	holds := v.usedAt(v.now) > 0
	reached.note(windowTurn, !holds && v.count.used > 0)
	reached.note(heldAcrossBillingDays, holds && !end.Equal(v.count.firstEnd))
}

// slidingView is a count as a sliding window sees it during one call. Its unit is never the month.
type slidingView struct{ countView }

// previousAt returns the count of the window before the one that holds t.
func (v slidingView) previousAt(t time.Time) int64 {
	start, _ := v.calendar.window(t)
	switch {
	case v.count.holdsFrom(start):
		return v.count.previous
	case start.Equal(v.count.firstEnd):
		return v.count.used
	}
	return 0
}

// estimateAt returns the count at t, plus the part of the previous one that
// still overlaps, rounded to the nearest whole request.
func (v slidingView) estimateAt(t time.Time) int64 {
	start, end := v.calendar.window(t)
	part := big.NewRat(int64(end.Sub(t)), int64(end.Sub(start)))
	part.Mul(part, big.NewRat(v.previousAt(t), 1))
	part.Add(part, big.NewRat(1, 2))
	return v.usedAt(t) + new(big.Int).Quo(part.Num(), part.Denom()).Int64()
}

func (v slidingView) remaining(size int64) int64 { return max(0, size-v.estimateAt(v.now)) }

// wait searches for the first microsecond at which the cost fits. Two windows on, everything does.
func (v slidingView) wait(size, cost int64) time.Duration {
	twoWindows := 2 * unitLengths[v.calendar.unit]
	microseconds := sort.Search(int(twoWindows.Microseconds()), func(n int) bool {
		return v.estimateAt(v.now.Add(time.Duration(n)*time.Microsecond))+cost <= size
	})
	return time.Duration(microseconds) * time.Microsecond
}

func (v slidingView) add(cost int64) {
	previous := v.previousAt(v.now)
	v.countView.add(cost)
	v.count.previous = previous
}
