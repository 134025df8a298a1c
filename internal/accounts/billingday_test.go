package accounts

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAPeriodEndsOnTheNextBillingDay(t *testing.T) {
	for _, c := range []struct {
		day       int
		now, want string
	}{
		{1, "2031-03-05T12:00:00Z", "2031-04-01"},
		{11, "2031-03-10T23:59:59Z", "2031-03-11"},
		{11, "2031-03-11T00:00:00Z", "2031-04-11"},
		{11, "2031-03-11T08:00:00+09:00", "2031-03-11"},
		{31, "2031-01-31T00:00:00Z", "2031-02-28"},
		{30, "2032-02-28T12:00:00Z", "2032-02-29"},
		{31, "2031-02-28T12:00:00Z", "2031-03-31"},
		{15, "2031-12-20T12:00:00Z", "2032-01-15"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		rig.Must(t, err)
		if got := periodEnd(c.day, now).Format(time.RFC3339); got != c.want+"T00:00:00Z" {
			t.Errorf("day %d at %s: got %s, want %s", c.day, c.now, got, c.want)
		}
	}
}
