package ratelimit

import (
	"fmt"
	"time"
)

// Unit is a calendar period, in UTC.
type Unit uint8

// The units. Weeks start on Monday; months and years are the calendar's.
const (
	Second Unit = iota + 1
	Minute
	Hour
	Day
	Week
	Month
	Year
)

const (
	day          = 24 * time.Hour
	longestMonth = 31 * day
	// The Unix epoch was a Thursday.
	firstMonday = 4 * day
	// MaxWindowYears bounds a window, so that its times fit Lua's numbers.
	MaxWindowYears = 10
)

func (u Unit) String() string {
	return [...]string{"", "second", "minute", "hour", "day", "week", "month", "year"}[u]
}

// Duration is the unit's length. For a month and a year, which vary, it is
// 30 and 365 days.
func (u Unit) Duration() time.Duration {
	return [...]time.Duration{0, time.Second, time.Minute, time.Hour, day, 7 * day, 30 * day, 365 * day}[u]
}

// Window is a run of whole units. Runs are counted from the Unix epoch, so
// all replicas agree on where one ends.
type Window struct {
	Unit Unit
	// StartDay is the day on which a window of months turns, or the last day
	// of a shorter month. Zero is the 1st, for a window that never moves.
	StartDay uint8
	// Count is the number of units, at least 1.
	Count uint32
	// FormerEnd is set when StartDay has been moved: it is the end of the month
	// that was then running. A count that begins before then is taken as that
	// month's, so it ends there after all if the day is moved back.
	FormerEnd Time
}

// Valid reports whether the window has a unit and a length within bounds.
func (w Window) Valid() bool {
	if w.Unit < Second || w.Unit > Year || w.Count == 0 {
		return false
	}
	return int64(w.Count) <= int64(MaxWindowYears*366*day/w.Unit.Duration())
}

func (w Window) String() string {
	if w.Count == 1 {
		return w.Unit.String()
	}
	return fmt.Sprintf("%d %ss", w.Count, w.Unit)
}

// Months is the window's length in calendar months, or 0 if its unit is shorter.
func (w Window) Months() int {
	switch w.Unit {
	case Month:
		return int(w.Count)
	case Year:
		return 12 * int(w.Count)
	}
	return 0
}

// Length is the window's length; for calendar months, the most that it can be.
func (w Window) Length() time.Duration {
	if months := w.Months(); months > 0 {
		return time.Duration(months) * longestMonth
	}
	return time.Duration(w.Count) * w.Unit.Duration()
}

// Origin is how long after the Unix epoch the first window began.
func (w Window) Origin() time.Duration {
	switch {
	case w.Unit == Week:
		return firstMonday
	case w.Unit == Month && w.StartDay > 1:
		return time.Duration(w.StartDay-1) * day
	}
	return 0
}

// Around returns the window that holds t: start <= t < end.
func (w Window) Around(t Time) (start, end Time) {
	months := w.Months()
	if months == 0 {
		length := micros(w.Length())
		start = t - (t-micros(w.Origin()))%length
		return start, start + length
	}
	date := time.UnixMicro(int64(t)).UTC()
	first := ((date.Year()-1970)*12 + int(date.Month()) - 1) / months * months
	if w.turn(first) > t {
		first -= months
	}
	return w.turn(first), w.turn(first + months)
}

// turn returns when the window turns in the nth month after January 1970.
func (w Window) turn(n int) Time {
	first := time.Date(1970, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
	last := first.AddDate(0, 1, -1)
	return min(TimeOf(first.Add(w.Origin())), TimeOf(last))
}
