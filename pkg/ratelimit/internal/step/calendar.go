package step

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

const (
	day           = 24 * time.Hour
	shortestMonth = 28 * day
	// firstMonday is measured from the Unix epoch, which was a Thursday.
	firstMonday = 4 * day
)

// Micros converts a duration to the microseconds that a [model.Time] counts.
func Micros(d time.Duration) model.Time { return model.Time(d.Microseconds()) }

// Duration converts microseconds to a duration. A negative number becomes 0.
func Duration(micros model.Time) time.Duration {
	return time.Duration(max(0, micros)) * time.Microsecond
}

// WindowOrigin returns how long after the Unix epoch the first window began.
func WindowOrigin(w model.Window) time.Duration {
	switch {
	case w.Unit == model.Week:
		return firstMonday
	case w.Unit == model.Month && w.StartDay > 1:
		return time.Duration(w.StartDay-1) * day
	}
	return 0
}

// WindowAt returns the bounds of the window that holds t: start <= t < end.
//
// A moved start day takes no window back to before the one that was running at the move. If the
// day goes from 1 to 11 on 5 March, the window starts on 1 March, so February's usage stays ended.
func WindowAt(w model.Window, t model.Time) (start, end model.Time) {
	start, end = calendarWindow(w, t)
	if w.FormerEnd <= start {
		return start, end
	}
	if formerStart := FormerStart(w); formerStart <= t {
		start = max(start, formerStart)
	}
	return start, end
}

// FormerStart returns the start of the window that was running when the start day was moved,
// or 0 if it was not. A FormerEnd on a month's last day may be that of any later start day,
// so it gives the latest of their starts.
func FormerStart(w model.Window) model.Time {
	if w.FormerEnd <= 0 || w.Unit != model.Month {
		return 0
	}
	formerEnd := time.UnixMicro(int64(w.FormerEnd)).UTC()
	w.StartDay = uint8(formerEnd.Day())
	if isLastDay := formerEnd.Add(day).Day() == 1; isLastDay {
		w.StartDay = 31
	}
	start, _ := calendarWindow(w, w.FormerEnd-1)
	return start
}

// calendarWindow is [WindowAt] for a start day that was never moved.
func calendarWindow(w model.Window, t model.Time) (start, end model.Time) {
	months := w.Months()
	if months == 0 {
		length := Micros(w.Length())
		start = t - (t-Micros(WindowOrigin(w)))%length
		return start, start + length
	}
	date := time.UnixMicro(int64(t)).UTC()
	month := (date.Year()-1970)*12 + int(date.Month()) - 1
	firstMonth := month / months * months
	if startInMonth(w, firstMonth) > t {
		firstMonth -= months
	}
	return startInMonth(w, firstMonth), startInMonth(w, firstMonth+months)
}

// startInMonth returns the window's start day in the nth month after January 1970,
// or the last day of a month that is too short for it.
func startInMonth(w model.Window, n int) model.Time {
	firstDay := time.Date(1970, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
	origin := WindowOrigin(w)
	startDay := model.TimeOf(firstDay.Add(origin))
	if origin < shortestMonth {
		return startDay
	}
	lastDay := model.TimeOf(firstDay.AddDate(0, 1, -1))
	return min(startDay, lastDay)
}
