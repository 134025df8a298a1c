package ratelimit

import (
	"math"
	"time"
)

// The arithmetic is in whole microseconds and whole millionths of a cost. That
// keeps comparisons exact and, below 2^53, the same in Go and in Lua's doubles.
// redisstore/spend.lua repeats advance, level, withLevel and expiry.

// Time is an instant, in microseconds since the Unix epoch.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

func micros(d time.Duration) Time { return Time(d.Microseconds()) }

func (t Time) since(earlier Time) time.Duration {
	return time.Duration(max(0, t-earlier)) * time.Microsecond
}

// Amount is a quantity of cost, in millionths.
type Amount int64

const (
	// One is a cost of 1.
	One Amount = 1_000_000
	// maxAmount, about 4.5 billion, is above any size and half of what Lua holds.
	maxAmount = 1 << 52 / One * One
	// horizon, a century, stands in for any longer wait.
	horizon = Time(100 * 365 * day / time.Microsecond)
)

func amountOf(cost uint64) Amount { return Amount(min(cost, uint64(maxAmount/One))) * One }

// Usage is all that a store keeps for one client and one limit. The zero value
// has used nothing. It does not mention the limit's size or rate, so a change
// to either applies at once.
type Usage struct {
	// Used is the part of a bucket's level within its capacity, or a window's count.
	Used Amount
	// Extra is a bucket's debt beyond its capacity, or the count of the window
	// before a sliding one.
	Extra Amount
	// At is when a bucket stood at this level, or when the window ends.
	At Time
}

// Capacity is the limit's size as an amount.
func (l *Limit) Capacity() Amount { return Amount(l.Size) * One }

// DrainRate is a bucket's rate in millionths a microsecond. It is one step above
// PerSecond, so that 100 seconds at 0.29 give 29 and not 28.999999.
func (l *Limit) DrainRate() float64 {
	return math.Float64frombits(math.Float64bits(l.PerSecond) + 1)
}

// drained returns how much a bucket gives back over elapsed. A clock that
// stepped back, as it can after a Redis failover, drains nothing.
func (l *Limit) drained(elapsed Time) Amount {
	return Amount(min(float64(max(0, elapsed))*l.DrainRate(), float64(maxAmount)))
}

// timeToDrain is the inverse of drained.
func (l *Limit) timeToDrain(amount Amount) Time {
	elapsed := Time(min(math.Ceil(float64(amount)/l.DrainRate()), float64(horizon)))
	if elapsed < horizon && l.drained(elapsed) < amount {
		elapsed++
	}
	return elapsed
}

// advance returns u as it stands at now.
func (l *Limit) advance(u Usage, now Time) Usage {
	if l.IsBucket() {
		// A bucket that shrank below its usage is empty, not in debt.
		level := min(u.Used, l.Capacity()) + u.Extra - l.drained(now-u.At)
		return l.withLevel(Usage{At: now}, level)
	}
	start, end := l.Window.around(now)
	// Usage counts in every window that its own overlaps, so neither a moved
	// start day nor a clock that stepped back grants a fresh quota.
	if u.At > start {
		u.At = max(u.At, end)
		return u
	}
	if l.Algorithm == SlidingWindow {
		if previousStart, _ := l.Window.around(start - 1); u.At > previousStart {
			return Usage{Extra: u.Used, At: end}
		}
	}
	return Usage{At: end}
}

// level returns how much of the limit u, advanced to now, takes up.
func (l *Limit) level(u Usage, now Time) Amount {
	if l.IsBucket() || u.Extra == 0 {
		return u.Used + u.Extra
	}
	// The previous window fades evenly. Rounding its share to whole requests
	// lets a steady client have its full count in every window.
	start, end := l.Window.around(now)
	share := min(1, float64(u.At-now)/float64(end-start))
	return u.Used + Amount(math.Floor(float64(float64(u.Extra/One)*share)+0.5))*One
}

// withLevel returns u, already advanced, with a bucket's level or a window's
// own count replaced.
func (l *Limit) withLevel(u Usage, level Amount) Usage {
	u.Used = min(max(level, 0), maxAmount)
	if l.IsBucket() {
		u.Extra = max(0, u.Used-l.Capacity())
		u.Used -= u.Extra
	}
	return u
}

// add returns u, already advanced, with amount spent or, if negative, given back.
func (l *Limit) add(u Usage, amount Amount) Usage {
	if l.IsBucket() {
		amount += u.Extra
	}
	return l.withLevel(u, u.Used+amount)
}

// fallsTo returns when the level of the stored usage u is target or less.
// At now it is still above.
func (l *Limit) fallsTo(target Amount, u Usage, now Time) Time {
	if l.IsBucket() {
		return u.At + l.timeToDrain(min(u.Used, l.Capacity())+u.Extra-target)
	}
	u = l.advance(u, now)
	start, end := l.Window.around(u.At - 1)
	if l.Algorithm == FixedWindow {
		return end
	}
	fading, room := u.Extra, target-u.Used
	if room < 0 {
		fading, room = u.Used, target
		start, end = l.Window.around(end)
	}
	share := (float64(room/One) + 0.5) / float64(fading/One)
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

// expiry returns the last millisecond in which u, written at now, can differ
// from a fresh usage.
func (l *Limit) expiry(u Usage, now Time) int64 {
	switch {
	case u.Used+u.Extra == 0:
	case l.IsBucket():
		now += Time(min(float64(u.Used+u.Extra)/l.DrainRate(), float64(horizon)))
	default:
		now = u.At + micros(l.Linger())
	}
	return int64(now/1000) + 1
}
