package accounts_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/transfer"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// expectFormerPeriodEnd checks what requests see on a new replica. It wants a date, or "" for none.
func (r *replica) expectFormerPeriodEnd(account, want string) {
	r.t.Helper()
	live, _ := r.another().In("api")
	got := ""
	if end := live.Terms(account).FormerPeriodEnd; !end.IsZero() {
		got = end.Format(time.DateOnly)
	}
	if got != want {
		r.t.Errorf("the former period of %s ends on %q, want %q", account, got, want)
	}
}

func TestMovingTheBillingDayKeepsTheEndOfTheRunningPeriod(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		now := clock.NewManual(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
		r := start(t, e.newDatabase(t).on(now))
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
			now.Advance(step.daysLater * 24 * time.Hour)
			reply := asJSON(r.put("acme", step.change))
			r.expectFormerPeriodEnd("acme", step.want)
			if strings.Contains(string(reply), "former") {
				t.Errorf("the API shows %s", reply)
			}
		}
		_, err := r.DeleteAccount(t.Context(), "api", "acme", "")
		rig.Must(t, err)
		r.put("acme", `{"tier": "gold", "billing_day": 9}`)
		r.expectFormerPeriodEnd("acme", "")

		r.put("listed", `{"billing_day": 11}`)
		r.expectFormerPeriodEnd("listed", "2000-03-01")
	})
}

func TestImportsAndRestoresMoveTheBillingDayAsAChangeDoes(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		now := clock.NewManual(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
		r := start(t, e.newDatabase(t).on(now))
		r.put("acme", `{"tier": "gold", "billing_day": 20}`)
		first := r.export()
		_, err := r.tryImport("account,tier,billing_day\nacme,gold,11", transfer.ImportOptions{Update: true})
		rig.Must(t, err)
		r.expectFormerPeriodEnd("acme", "2000-01-20")

		moved, other := r.export(), start(t, e.newDatabase(t).on(now))
		if !strings.HasPrefix(moved, `{"tollgate_backup":2}`) {
			t.Errorf("the backup is %s", moved)
		}
		_, err = other.tryRestore(moved, false)
		rig.Must(t, err)
		other.expectFormerPeriodEnd("acme", "2000-01-20")
		_, err = other.tryRestore(rig.Edit(t, moved, `"former_period_end":`, `"former_period_end":1`), false)
		wantRefusal(t, err, accounts.Invalid, "body: account 1 of the backup is invalid")

		now.Advance(25 * 24 * time.Hour)
		for _, want := range []int{1, 0} {
			result, err := r.tryRestore(first, true)
			if err != nil || result.Restored != want {
				t.Errorf("got %+v, %v; want %d restored", result, err, want)
			}
			r.expectFormerPeriodEnd("acme", "2000-02-11")
		}
	})
}
