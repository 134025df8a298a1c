package accounts_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	acmeKey   = "the-key-of-acme-0001"
	hugeDaily = `"limits": {"name": "daily", "requests_per_unit": 900000000, "unit": "day"}`
	hugeSize  = "900000000"
)

// withOwnLimits starts a replica on which acme is on pro, with a huge daily limit of its own.
func withOwnLimits(t *testing.T, s store) *replica {
	r := start(t, s)
	r.put("acme", `{"tier": "pro", `+hugeDaily+`}`)
	r.addKey("acme", acmeKey)
	return r
}

// expectAcme checks the size of acme's limit, and that the API shows own limits just if they apply.
func (r *replica) expectAcme(size string) {
	r.t.Helper()
	r.expect(map[string]string{acmeKey: "acme/" + size})
	account, err := r.Accounts.Get("api", "acme")
	rig.Must(r.t, err)
	if shown := len(account.Limits) > 0; shown != (size == hugeSize) {
		r.t.Errorf("with a limit of %s the API shows %s", size, asJSON(account))
	}
}

func TestOwnLimitsEndWithTheirTier(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		const over, ahead = `"tier_until": "2001-01-01"`, `"tier_until": "2999-01-01"`
		for name, c := range map[string]struct{ change, want string }{
			"another tier":                       {`{"tier": "free"}`, "4"},
			"another tier, given again":          {`{"tier": "free", ` + hugeDaily + `}`, hugeSize},
			"the same tier":                      {`{"tier": "PRO"}`, hugeSize},
			"another field":                      {`{"billing_day": 5}`, hugeSize},
			"a move that is not due":             {`{` + ahead + `, "next_tier": "free"}`, hugeSize},
			"another tier, and back later":       {`{"tier": "free", ` + ahead + `, "next_tier": "pro"}`, "4"},
			"a move that is due":                 {`{` + over + `, "next_tier": "free"}`, "4"},
			"a move that is due, given again":    {`{` + over + `, "next_tier": "free", ` + hugeDaily + `}`, hugeSize},
			"a late repeat of a trial":           {`{"tier": "pro", ` + over + `, "next_tier": "free", ` + hugeDaily + `}`, "4"},
			"a late repeat of the trial for pro": {`{"tier": "gold", ` + over + `, "next_tier": "pro"}`, hugeSize},
		} {
			t.Run(name, func(t *testing.T) {
				r := withOwnLimits(t, e.newDatabase(t))
				for range 2 { // a webhook may come twice
					r.put("acme", c.change)
					r.expectAcme(c.want)
				}
				r.another().expectAcme(c.want)
			})
		}
	})
}

func TestOwnLimitsDoNotComeBackWithTheirTier(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := withOwnLimits(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		r.put("acme", `{"tier": "pro"}`)
		r.expectAcme("7")
	})
}

func TestOwnLimitsEndAtTheMomentOfAPlannedMove(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		for next, want := range map[string]string{"free": "4", "pro": hugeSize} {
			now := clock.NewManual(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
			r := withOwnLimits(t, e.newDatabase(t).on(now))
			until := now.Now().Add(time.Hour).Format(time.RFC3339)
			r.put("acme", `{"tier": "pro", "tier_until": "`+until+`", "next_tier": "`+next+`", `+hugeDaily+`}`)
			now.Advance(time.Hour - time.Microsecond)
			r.expectAcme(hugeSize)
			now.Advance(time.Microsecond)
			r.expectAcme(want)
			r.put("acme", `{"tier": "`+next+`", "billing_day": 5}`)
			r.expectAcme(want)
		}
	})
}

func TestAnImportEndsOwnLimitsOnlyIfItChangesTheTier(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := withOwnLimits(t, e.newDatabase(t))
		for _, step := range []struct{ tier, want string }{{"pro", hugeSize}, {"free", "4"}} {
			_, err := r.tryImport("account,tier\nacme,"+step.tier, transfer.ImportOptions{Update: true})
			rig.Must(t, err)
			r.expectAcme(step.want)
		}
	})
}

func TestOwnLimitsDoNotApplyOnTheDefaultTier(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := withOwnLimits(t, e.newDatabase(t))
		// These rules lack pro, and its last known version lacks their scope.
		r.rules = loadRules(t, `
domain: api
tiers: {free: {name: daily, scope: calls, requests_per_unit: 4, unit: day}}
descriptors: [{key: api_key, tier_from: api_keys, scope: calls, default_tier: free}]`)
		r.expect(map[string]string{acmeKey: "acme/4"})
	})
}

func TestOwnLimitsMustFitTheTierThatTheyAreSetOn(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := withOwnLimits(t, e.newDatabase(t))
		for _, change := range []string{
			`{"tier": "gold", ` + hugeDaily + `}`,
			`{"tier": "gold", "tier_until": "2999-01-01", "next_tier": "free", ` + hugeDaily + `}`,
		} {
			_, err := r.tryPut("acme", change)
			wantRefusal(t, err, apierror.Invalid, "limits: each needs the name")
		}
		r.expectAcme(hugeSize)
	})
}
