package accounts_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// rateAndQuota is a tier's limits, in JSON.
func rateAndQuota(capacity, quota int) string {
	return fmt.Sprintf(`[{"name":"rate","capacity":%d,"refill_rate":1},{"name":"quota","requests_per_unit":%d,"unit":"month"}]`, capacity, quota)
}

// reloadFree gives the tier free other limits in the rule file.
func (r *replica) reloadFree(limits string) *replica {
	r.t.Helper()
	r.rules = loadRules(r.t, rig.Edit(r.t, testRules, "{name: daily, requests_per_unit: 4, unit: day}", limits))
	return r
}

func (r *replica) overrideFree(limits string) {
	r.t.Helper()
	tier, err := r.Tiers.Override(r.t.Context(), "api", "free", accounts.TierOverride{json.RawMessage(limits)}, "")
	rig.Must(r.t, err)
	if got := string(asJSON(tier.Limits)); got != limits {
		r.t.Errorf("the reply has %s, want %s", got, limits)
	}
}

// expectFree checks the limits of the tier free, for a request and in the API.
func (r *replica) expectFree(want string) accounts.Tier {
	r.t.Helper()
	plan := r.rules.Plan(requestOf("api_key", "listed-key"), r.Live, nil)
	if got := string(asJSON(descriptors.Specs(plan.Matches[0].Limits))); got != want {
		r.t.Errorf("a request gets %s, want %s", got, want)
	}
	tiers, err := r.Tiers.List("api")
	rig.Must(r.t, err)
	free := tiers.Items[0]
	if string(asJSON(free.Limits)) != want || string(asJSON(free.Override)) != want {
		r.t.Errorf("the API shows %s, want %s", asJSON(free), want)
	}
	return free
}

func TestWhatAnOverrideLeftAloneFollowsTheFile(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t)).reloadFree(rateAndQuota(5, 100))
		r.overrideFree(rateAndQuota(9, 100))
		r.expectFree(rateAndQuota(9, 100))
		r.reloadFree(rateAndQuota(6, 200)).expectFree(rateAndQuota(9, 200))
		r.another().reloadFree(rateAndQuota(6, 300)).expectFree(rateAndQuota(9, 300))

		restored := start(t, e.newDatabase(t)).reloadFree(rateAndQuota(6, 400))
		_, err := restored.tryRestore(r.export(), false)
		rig.Must(t, err)
		restored.expectFree(rateAndQuota(9, 400))
	})
}

func TestPuttingAnOverrideAgainGivesJustItsLimits(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t)).reloadFree(rateAndQuota(5, 100))
		r.overrideFree(rateAndQuota(9, 100))
		backup := r.export()
		r.reloadFree(rateAndQuota(5, 200))
		r.overrideFree(rateAndQuota(9, 100))
		r.reloadFree(rateAndQuota(5, 300)).expectFree(rateAndQuota(9, 100))

		_, err := r.tryRestore(backup, true)
		rig.Must(t, err)
		r.expectFree(rateAndQuota(9, 300))
	})
}

func TestOwnLimitsGoOverALimitThatTheFileAddedToAnOverriddenTier(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t)).reloadFree(`{name: rate, capacity: 5, refill_rate: 1}`)
		r.overrideFree(`[{"name":"rate","capacity":9,"refill_rate":1}]`)
		r.reloadFree(rateAndQuota(5, 100))
		r.put("listed", `{"limits": {"name": "quota", "requests_per_unit": 700, "unit": "month"}}`)
		request := requestOf("api_key", "listed-key")
		if got := string(asJSON(descriptors.Specs(r.rules.Plan(request, r.Live, nil).Matches[0].Limits))); got != rateAndQuota(9, 700) {
			t.Errorf("a request gets %s", got)
		}
		without := testing.AllocsPerRun(100, func() { r.rules.Plan(request, nil, nil) })
		with := testing.AllocsPerRun(100, func() { r.rules.Plan(request, r.Live, nil) })
		if with > without {
			t.Errorf("%v allocations with an override, %v without", with, without)
		}
	})
}

func TestAnOverrideOfAMissingTierKeepsWhatItLastTookFromTheFile(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t)).reloadFree(rateAndQuota(5, 100))
		r.put("listed", `{"tier": "free"}`)
		r.overrideFree(rateAndQuota(9, 100))
		r.reloadFree(rateAndQuota(5, 200))
		r.NewTierCheck()(t.Context())
		r.rules = loadRules(t, strings.ReplaceAll(testRules, "free", "renamed"))
		plan := r.rules.Plan(requestOf("api_key", "listed-key"), r.Live, nil)
		if got := string(asJSON(descriptors.Specs(plan.Matches[0].Limits))); got != rateAndQuota(9, 200) {
			t.Errorf("a request gets %s", got)
		}
	})
}

func TestAnOverrideInFormat1KeepsItsLimitsAndThenFollowsTheFile(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		const (
			daily   = `{"name":"daily","requests_per_unit":40,"unit":"day"}`
			monthly = `{"name":"monthly","requests_per_unit":500,"unit":"month"}`
			// The override lacks this limit, which the file has at the upgrade.
			leftOut = `{name: daily, requests_per_unit: 5, unit: day}, {name: rate, capacity: 1, refill_rate: 1}`
		)
		r := start(t, e.newDatabase(t)).reloadFree("[" + leftOut + "]")
		_, err := r.tryRestore(rig.Read(t, "../transfer/format1/testdata/backup.jsonl"), false)
		rig.Must(t, err)
		before := r.expectFree("[" + daily + "]")
		checkTiers := r.NewTierCheck()
		checkTiers(t.Context())
		after := r.expectFree("[" + daily + "]")
		if !after.OverriddenAt.Equal(before.OverriddenAt) {
			t.Errorf("the time of the edit went from %v to %v", before.OverriddenAt, after.OverriddenAt)
		}
		changes := r.count("tollgate_changes")
		checkTiers(t.Context())
		if r.count("tollgate_changes") != changes {
			t.Error("a second look wrote again")
		}
		r.another().reloadFree("[" + leftOut + ", " + monthly + "]").expectFree("[" + daily + "," + monthly + "]")
	})
}
