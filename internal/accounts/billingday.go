package accounts

import "time"

// formerPeriodEndAfter returns the FormerPeriodEnd of an account that has this
// contract and is given a billing day at now.
func (c Contract) formerPeriodEndAfter(day uint8, now Seconds) Seconds {
	oldDay, newDay := max(1, c.BillingDay), max(1, day)
	switch {
	case c.Tier == "": // a new account has no period running
		return 0
	case c.FormerPeriodEnd > now:
		return c.FormerPeriodEnd
	case oldDay == newDay:
		return 0
	}
	return SecondsOf(periodEnd(int(oldDay), now.Time()))
}

// periodEnd returns the first start of a billing day after now.
func periodEnd(day int, now time.Time) time.Time {
	year, month, _ := now.UTC().Date()
	thisMonth := billingDate(year, month, day)
	if thisMonth.After(now) {
		return thisMonth
	}
	return billingDate(year, month+1, day)
}

// billingDate returns midnight UTC on a day of a month, or on the last day of a shorter one.
func billingDate(year int, month time.Month, day int) time.Time {
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return time.Date(year, month, min(day, lastDay), 0, 0, 0, 0, time.UTC)
}
