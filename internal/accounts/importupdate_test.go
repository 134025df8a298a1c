package accounts_test

import (
	"slices"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAnUpdateKeepsWhatTheFileDoesNotSpeakOf(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "pro", "tier_until": "2099-01-31", "next_tier": "free", "billing_day": 15, "suspended": true,
		"limits": {"name": "daily", "requests_per_unit": 8, "unit": "day"}}`)
		r.mustImport("account,key,expires_at\nacme,$A,2099-06-30", transfer.ImportOptions{})
		before := r.contents()
		update := transfer.ImportOptions{Update: true, DefaultTier: "gold"}
		for _, file := range []string{
			"account,tier\nacme,pro",
			"account,key\nacme,$A",
			"account,tier,next_tier\nacme,PRO,free",
			"account,tier,tier_until,next_tier,billing_day,suspended,key,expires_at\nacme,pro,,NULL,,,$A,",
			"account,tier,status,enabled\nacme,pro,active,true",
		} {
			r.mustImport(file, update)
			if !slices.Equal(r.contents(), before) {
				t.Fatalf("%q changed the account to %+v", file, r.mustAccount("acme"))
			}
		}

		result := r.mustImport("account,tier\nacme,gold", update)
		if got := r.mustAccount("acme"); got.Tier != "gold" || got.NextTier != "free" || got.TierUntil.Year() != 2099 || result.PlannedMovesKept != 1 {
			t.Errorf("got %+v and %+v", got, result)
		}
		r.mustImport("account,tier_until,key,expires_at\nacme,never,$A,never", update)
		key, _ := r.Keys.Get(r.t.Context(), "api", idOf(keyA))
		if got := r.mustAccount("acme"); got.NextTier != "" || !got.TierUntil.IsZero() || !key.ExpiresAt.IsZero() {
			t.Errorf("got %+v and %+v", got, key)
		}
	})
}

func TestADryRunListsEachChange(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.mustImport("account,tier,key\nacme,free,$A\nsame,free,$C", transfer.ImportOptions{})
		before := r.contents()
		const file = "account,tier,billing_day,key,revoked\nacme,pro,15,$A,true\nsame,free,,$C,\nnew,gold,,$B,"
		got := r.mustImport(file, transfer.ImportOptions{Update: true, DryRun: true}).Changes
		want := []accounts.ImportChange{
			{2, "account.update", "acme", "", []accounts.FieldChange{{"tier", "free", "pro"}, {"billing_day", "1", "15"}}},
			{2, "key.update", "acme", idOf(keyA), []accounts.FieldChange{{"status", "active", "revoked"}}},
			{4, "account.create", "new", "", []accounts.FieldChange{{"tier", "", "gold"}}},
			{4, "key.create", "new", idOf(keyB), []accounts.FieldChange{{"status", "", "active"}}},
		}
		if string(asJSON(got)) != string(asJSON(want)) || !slices.Equal(r.contents(), before) {
			t.Errorf("got %+v, want %+v and no change", got, want)
		}
	})
}

func TestADryRunListsAnUpdateAfterAnyNumberOfCreations(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		got := r.mustImport(rig.NumberedAccounts("pro", accounts.MaxListedCreations)+"acme,pro,", transfer.ImportOptions{Update: true, DryRun: true})
		last := got.Changes[len(got.Changes)-1]
		if len(got.Changes) != accounts.MaxListedCreations+1 || got.UnlistedChanges != accounts.MaxListedCreations || last.Account != "acme" {
			t.Errorf("got %d changes and %d unlisted, ending in %+v", len(got.Changes), got.UnlistedChanges, last)
		}
	})
}
