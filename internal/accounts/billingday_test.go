package accounts

import (
	"strings"
	"testing"
	"testing/synctest"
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

// expectFormerPeriodEnd checks what requests see on a new replica. It wants a date, or "" for none.
func (r *replica) expectFormerPeriodEnd(account, want string) {
	r.t.Helper()
	live, _ := start(r.t, r.options.Journal).In("api")
	got := ""
	if end := live.Terms(account).FormerPeriodEnd; !end.IsZero() {
		got = end.Format(time.DateOnly)
	}
	if got != want {
		r.t.Errorf("the former period of %s ends on %q, want %q", account, got, want)
	}
}

// The clock of these tests starts on 1 January 2000.

func TestMovingTheBillingDayKeepsTheEndOfTheRunningPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, newFile(t))
		for _, step := range []struct {
			daysLater    time.Duration
			change, want string
		}{
			{4, `{"tier": "gold", "billing_day": 20}`, ""},
			{0, `{"billing_day": 20}`, ""},
			{0, `{"billing_day": 11}`, "2000-01-20"},
			{0, `{"tier": "pro"}`, "2000-01-20"},
			{0, `{"billing_day": 20}`, "2000-01-20"},
			{14, `{"billing_day": null}`, "2000-01-20"},
			{1, `{"billing_day": 31}`, "2000-02-01"},
			{12, `{"suspended": true}`, ""},
			{0, `{"billing_day": 2}`, "2000-02-29"},
		} {
			time.Sleep(step.daysLater * 24 * time.Hour)
			reply := asJSON(r.put("acme", step.change))
			r.expectFormerPeriodEnd("acme", step.want)
			if strings.Contains(string(reply), "former") {
				t.Errorf("the API shows %s", reply)
			}
		}
		_, err := r.DeleteAccount(t.Context(), "api", "acme")
		rig.Must(t, err)
		r.put("acme", `{"tier": "gold", "billing_day": 9}`)
		r.expectFormerPeriodEnd("acme", "")

		r.put("listed", `{"billing_day": 11}`)
		r.expectFormerPeriodEnd("listed", "2000-03-01")
	})
}

func TestImportsAndRestoresMoveTheBillingDayAsAChangeDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, newFile(t))
		r.put("acme", `{"tier": "gold", "billing_day": 20}`)
		first := r.export()
		_, err := r.Import(t.Context(), "api", strings.NewReader("account,tier,billing_day\nacme,gold,11"), ImportOptions{Update: true})
		rig.Must(t, err)
		r.expectFormerPeriodEnd("acme", "2000-01-20")

		moved, other := r.export(), start(t, newFile(t))
		if !strings.HasPrefix(moved, `{"tollgate_backup":2}`) {
			t.Errorf("the backup is %s", moved)
		}
		_, err = other.Restore(t.Context(), strings.NewReader(moved), false)
		rig.Must(t, err)
		other.expectFormerPeriodEnd("acme", "2000-01-20")
		_, err = other.Restore(t.Context(), strings.NewReader(rig.Edit(t, moved, `"former_period_end":`, `"former_period_end":1`)), false)
		wantRefusal(t, err, Invalid, "body: account 1 of the backup is invalid")

		time.Sleep(25 * 24 * time.Hour)
		for _, want := range []int{1, 0} {
			result, err := r.Restore(t.Context(), strings.NewReader(first), true)
			if err != nil || result.Restored != want {
				t.Errorf("got %+v, %v; want %d restored", result, err, want)
			}
			r.expectFormerPeriodEnd("acme", "2000-02-11")
		}
	})
}
