package accounts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// expectCaps checks an account's caps, as requests see them and as the API shows them.
func (r *replica) expectCaps(id, want string) {
	r.t.Helper()
	live, _ := r.Live.In("api")
	inContract, shown := fmt.Sprint(live.Contract(id).OverageCaps), fmt.Sprint(r.mustAccount(id).OverageCaps)
	if inContract != want || shown != want {
		r.t.Errorf("requests see %s and the API shows %s, want %s", inContract, shown, want)
	}
}

func TestOverageCapsStayUntilTheyAreChanged(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := startPaid(t, e.newDatabase(t))
		r.put("acme", `{"tier": "gold", "overage_caps": {"Tokens": "400", "default": 0}}`)
		r.put("plain", `{"tier": "gold"}`)
		r.put("alike", `{"tier": "gold"}`)
		if live, _ := r.Live.In("api"); live.Contract("plain") != live.Contract("alike") {
			t.Error("accounts with no caps do not share one contract")
		}
		r.expectCaps("plain", "map[]")

		const both = "map[default:0 tokens:400]"
		for _, change := range []string{`{"tier": "free"}`, `{"tier": "pro", "overage_caps": {"monthly": 400, "daily": 0}}`} {
			r.put("acme", change)
			r.expectCaps("acme", both)
		}
		r.another().expectCaps("acme", both)
		if after := string(r.trail("acme").Items[0].After); !strings.Contains(after, `"overage_caps":{"default":0,"tokens":400}`) {
			t.Errorf("the audit trail has %s", after)
		}

		backup := r.export()
		r.put("acme", `{"overage_caps": null}`)
		r.expectCaps("acme", "map[]")
		_, err := r.tryRestore(strings.Replace(backup, `\"tokens\":400`, `\"tokens\":-4`, 1), true)
		wantRefusal(t, err, apierror.Invalid, "body: account")
		_, err = r.tryRestore(backup, true)
		rig.Must(t, err)
		r.expectCaps("acme", both)
	})
}

func TestAnOverageCapMustFitALimitOfTheAccount(t *testing.T) {
	t.Parallel()
	r := startPaid(t, engine(sqlite).newDatabase(t))
	const (
		thenGold = `"tier_until": "2999-01-01", "next_tier": "gold", `
		own      = `"limits": {"name": "monthly", "requests_per_unit": 9, "unit": "month", "max_overage": 200}, `
	)
	for i, c := range []struct{ fields, refusal string }{
		{`"overage_caps": {"tokens": 100}`, ""},
		{`"overage_caps": {"monthly": 100}`, ""},
		{`"overage_caps": {"default": 1}`, "each needs the name of a scope in which"},
		{`"overage_caps": {"monthly": 101}`, `the cap in scope "tokens" cannot be above its max_overage, which is 100`},
		{`"overage_caps": {"monthly": -1}`, "a cap cannot be negative"},
		{`"overage_caps": {"monthly": 1, " tokens": 2}`, `it names the scope "tokens" twice`},
		{`"overage_caps": {"daily": 1}`, "each needs the name of a scope in which"},
		{thenGold + `"overage_caps": {"daily": 50, "monthly": 500}`, ""},
		{own + `"overage_caps": {"monthly": 200}`, ""},
		{`"tier": "free", "overage_caps": {"monthly": 1}`, "the account's tier has no limit with max_overage"},
	} {
		id := fmt.Sprint("account-", i)
		r.put(id, `{"tier": "pro"}`)
		_, err := r.tryPut(id, "{"+c.fields+"}")
		if c.refusal == "" {
			rig.Must(t, err)
			continue
		}
		wantRefusal(t, err, apierror.Invalid, "overage_caps: "+c.refusal)
	}
}
