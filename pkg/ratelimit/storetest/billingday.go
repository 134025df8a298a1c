package storetest

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// movedMonthly is 2 a month, and its start day was moved in the period that ends on 1 February.
func movedMonthly(startDay uint8) ratelimit.Limit { return movedBefore(february1, startDay) }

// movedBefore is 2 a month, and its start day was moved in the period with an end.
func movedBefore(formerEnd time.Duration, startDay uint8) ratelimit.Limit {
	l := monthly(2, startDay)
	l.Window.FormerEnd = ratelimit.TimeOf(Start.Add(formerEnd))
	return l
}

var (
	january5   = date(2103, time.January, 5)
	january15  = date(2103, time.January, 15)
	february1  = date(2103, time.February, 1)
	february5  = date(2103, time.February, 5)
	february11 = date(2103, time.February, 11)
	february28 = date(2103, time.February, 28)
	march1     = date(2103, time.March, 1)
	march11    = date(2103, time.March, 11)
)

// billingDayStories move a month's start day to the 11th.
var billingDayStories = map[string]story{
	"a start day that is moved back restores the end of a used month": {monthly(2, 1), []step{
		{at: january5, cost: 1, want: allowed(1)},
		{at: january15, limit: movedMonthly(11), cost: 1, want: allowed(0)},
		{at: january15, limit: movedMonthly(1), cost: 1, want: retryAfter(february1 - january15)},
		{at: february1, cost: 1, want: allowed(1)},
	}},
	"a start day that is moved back restores the end of an unused month": {movedMonthly(11), []step{
		{at: january15, cost: 2, want: allowed(0)},
		{at: january15, limit: movedMonthly(1), cost: 1, want: retryAfter(february1 - january15)},
		{at: february1, cost: 1, want: allowed(1)},
	}},
	"a start day that stays moved ends the month on the new day": {monthly(2, 1), []step{
		{at: january5, cost: 2, want: allowed(0)},
		{at: january15, limit: movedMonthly(11), cost: 1, want: retryAfter(february11 - january15)},
		{at: february1, cost: 1, want: retryAfter(february11 - february1)},
		{at: february11, cost: 1, want: allowed(1)},
	}},
	"a moved start day brings no ended month back": {monthly(2, 1), []step{
		{at: january15, cost: 2, want: allowed(0)},
		{at: february5, limit: movedBefore(march1, 11), cost: 2, want: allowed(0)},
		{at: february11, cost: 1, want: retryAfter(march11 - february11)},
	}},
	"a start day that is moved from the 31st brings no ended month back": {monthly(2, 31), []step{
		{at: january15, cost: 2, want: allowed(0)},
		{at: february5, limit: movedBefore(february28, 11), cost: 2, want: allowed(0)},
	}},
}
