package accounts

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// FormerPeriod is the period that was running when an account's billing day last moved, or zero
// if it never has. That period keeps its start, and lasts until the first new billing day not before End.
type FormerPeriod struct {
	Start Seconds `json:"former_period_start,omitempty"`
	End   Seconds `json:"former_period_end,omitempty"`
}

// formerPeriodAfter returns the former period of an account that has this
// contract and is given a billing day at now.
func (c Contract) formerPeriodAfter(day uint8, now Seconds) FormerPeriod {
	isNew := c.Tier == ""
	dayStays := max(1, c.BillingDay) == max(1, day)
	switch {
	case isNew:
		return FormerPeriod{}
	case dayStays || now < c.FormerPeriod.End:
		return c.FormerPeriod
	}
	start, end := monthAt(c.BillingDay, now)
	if start < c.FormerPeriod.End {
		start = c.FormerPeriod.Start
	}
	return FormerPeriod{Start: start, End: end}
}

// withStart gives a start to a period from format 2, which stored only the end. An end on
// a month's last day may be that of any later billing day, so it takes the latest of their starts.
func (p FormerPeriod) withStart() FormerPeriod {
	if p.End == 0 || p.Start != 0 {
		return p
	}
	end := p.End.Time()
	day := uint8(end.Day())
	if isLastDay := end.AddDate(0, 0, 1).Day() == 1; isLastDay {
		day = 31
	}
	p.Start, _ = monthAt(day, p.End-1)
	return p
}

// fits reports whether a record with a stamp can have the period.
// One that ended later would keep a quota from resetting.
func (p FormerPeriod) fits(stamp Stamp) bool {
	const longestMonth = 32 * 24 * time.Hour
	isInOrder := 0 <= p.Start && p.Start < p.End
	return p == FormerPeriod{} || isInOrder && p.End <= SecondsOf(stamp.Time().Add(longestMonth))
}

// monthAt returns the bounds of the month that holds a time, and begins on a billing day.
func monthAt(day uint8, at Seconds) (start, end Seconds) {
	month := ratelimit.Window{Unit: ratelimit.Month, Count: 1, StartDay: day}
	from, to := ratelimit.WindowAt(month, ratelimit.TimeOf(at.Time()))
	return SecondsOf(time.UnixMicro(int64(from))), SecondsOf(time.UnixMicro(int64(to)))
}
