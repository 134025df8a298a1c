package ratelimit

import (
	"math"
	"time"
)

// count is the usage of a fixed or a sliding window.
type count struct {
	used Amount
	// previous is what a sliding window used in the window before.
	previous Amount
	// until is the end of the window in which the count began, or the time of its
	// last charge if that is later. The count holds in any window that starts
	// before then. So neither a moved start day nor a clock that stepped back
	// grants a fresh quota, and moving the day back restores the window's end.
	until Time
}

// advance returns c as it stands at now.
func (l *Limit) advance(c count, now Time) count {
	start, end := l.Window.Around(now)
	if c.until > start {
		c.until = max(c.until, now+1)
		return c
	}
	fresh := count{until: end}
	if now < l.Window.FormerEnd {
		fresh.until = l.Window.FormerEnd
	}
	if l.Algorithm == SlidingWindow {
		if previousStart, _ := l.Window.Around(start - 1); c.until > previousStart {
			fresh.previous = c.used
		}
	}
	return fresh
}

// level returns how much of the limit c, advanced to now, takes up.
func (l *Limit) level(c count, now Time) Amount {
	if c.previous == 0 {
		return c.used
	}
	// The previous window fades evenly, over the last window in which the count
	// holds. Rounding its share lets a steady client have its full count in each.
	start, end := l.Window.Around(now)
	share := 1.0
	if c.until <= end {
		share = float64(end-now) / float64(end-start)
	}
	// The inner conversion keeps the compiler from fusing two steps that Lua takes apart.
	return c.used + Amount(math.Floor(float64(float64(c.previous)*share)+0.5))
}

// fallsTo returns when the level of c, advanced to now and still above target, reaches it.
func (l *Limit) fallsTo(target Amount, c count) Time {
	start, end := l.Window.Around(c.until - 1)
	if l.Algorithm == FixedWindow {
		return end
	}
	fading, room := c.previous, target-c.used
	if room < 0 {
		fading, room = c.used, target
		start, end = l.Window.Around(end)
	}
	share := (float64(room) + 0.5) / float64(fading)
	return min(end, end-Time(share*float64(end-start))+1)
}

// Linger is how long after its end a window's count can still matter: through
// the next window if it slides, and one more if its start day can move.
func (l *Limit) Linger() time.Duration {
	var linger time.Duration
	if l.Algorithm == SlidingWindow {
		linger += l.Window.Length()
	}
	if l.Window.StartDay != 0 {
		linger += l.Window.Length()
	}
	return linger
}
