package live

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// FormerPeriod is the period that was running when an account's billing day last moved, or zero
// if it never has. That period keeps its start, and lasts until the first new billing day not before FormerEnd.
type FormerPeriod struct {
	FormerStart Seconds `json:"former_period_start,omitempty" db:"former_period_start"`
	FormerEnd   Seconds `json:"former_period_end,omitempty" db:"former_period_end"`
}

// FormerPeriodAfter returns the former period of an account that has this
// contract and is given a billing day at now.
func (c Contract) FormerPeriodAfter(day uint8, now Seconds) FormerPeriod {
	isNew := c.Tier == ""
	dayStays := max(1, c.BillingDay) == max(1, day)
	switch {
	case isNew:
		return FormerPeriod{}
	case dayStays || now < c.FormerEnd:
		return c.FormerPeriod
	}
	return c.periodAt(c.BillingDay, now)
}

// WithStart gives a start to a period from format 2, which stored only the end. An end on
// a month's last day may be that of any later billing day, so it takes the latest of their starts.
func (p FormerPeriod) WithStart() FormerPeriod {
	if p.FormerEnd == 0 || p.FormerStart != 0 {
		return p
	}
	end := p.FormerEnd.Time()
	day := uint8(end.Day())
	if isLastDay := end.AddDate(0, 0, 1).Day() == 1; isLastDay {
		day = 31
	}
	return FormerPeriod{FormerStart: FormerPeriod{}.periodAt(day, p.FormerEnd-1).FormerStart, FormerEnd: p.FormerEnd}
}

// FitsStamp reports whether a record with a stamp can have the period.
// One that ended later would keep a quota from resetting.
func (p FormerPeriod) FitsStamp(stamp Stamp) bool {
	const longestMonth = 32 * 24 * time.Hour
	isInOrder := 0 <= p.FormerStart && p.FormerStart < p.FormerEnd
	endsInTime := p.FormerEnd <= SecondsOf(stamp.Time().Add(longestMonth))
	isPossible := isInOrder && endsInTime
	return p == FormerPeriod{} || isPossible
}

// periodAt returns the period that holds a time, for an account with this former period and a billing day.
func (p FormerPeriod) periodAt(day uint8, at Seconds) FormerPeriod {
	contract := descriptors.Contract{BillingDay: day, FormerPeriodStart: p.FormerStart.Time(), FormerPeriodEnd: p.FormerEnd.Time()}
	start, end := ratelimit.WindowAt(contract.Month(), ratelimit.TimeOf(at.Time()))
	return FormerPeriod{FormerStart: SecondsOf(time.UnixMicro(int64(start))), FormerEnd: SecondsOf(time.UnixMicro(int64(end)))}
}
