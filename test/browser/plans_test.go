//go:build browser

package browser

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestChangingTheTierEndsOwnLimits(t *testing.T) {
	t.Parallel()
	replica := rig.StartTollgate(t, "--rules", rig.Write(t, "api.yaml", rules))
	replica.Admin("PUT", "/domains/api/accounts/ann",
		`{"tier": "pro", "tier_until": "2999-01-01", "next_tier": "free", "limits": {"name": "rate", "capacity": 900, "refill_rate": 1}}`)
	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.signIn(replica.AdminToken)
	o.goTo("Accounts")
	o.Click(link("ann"))
	o.See(gauge(900, 900))
	o.See(text("which ends its own limits"))
	o.Click(button("Change tier"))
	o.choose("Tier", "free")
	o.confirm("Change tier")
	o.See(gauge(3, 3))
	o.See(`/html[not(//span[.="own limits"])]`)
}

func TestAnEditedTierFollowsTheFileInAllElse(t *testing.T) {
	t.Parallel()
	const plans = `
domain: api
tiers:
  pro: [{name: rate, capacity: 5, refill_rate: 2/day}, {name: quota, requests_per_unit: 100, unit: month}]
descriptors: [{key: api_key, tier_from: api_keys}]`
	file := rig.Write(t, "api.yaml", plans)
	replica := rig.StartTollgate(t, "--rules", file)
	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.signIn(replica.AdminToken)
	o.goTo("Tiers")
	o.Click(button("Edit pro"))
	o.Type(labelled("Capacity"), "8")
	o.confirm("Save")

	rig.Must(t, os.WriteFile(file, []byte(rig.Edit(t, plans, "100", "200")), 0o600))
	replica.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the reload", func() bool {
		return strings.Contains(replica.Admin("GET", "/domains/api/tiers", "").Body, `"requests_per_unit":200`)
	})
	o.goTo("Overview")
	o.goTo("Tiers")
	o.See(`//span[@class="size"][.="8"]`)
	o.See(`//span[@class="size"][.="200"]`)
	o.See(`//*[@class="in-file"][contains(., "rate: 5 at once")][not(contains(., "quota"))]`)
}

func TestAnAccountsPageShowsCapsByScopeAndOwnLimitsThatAreStranded(t *testing.T) {
	t.Parallel()
	const plans = `
domain: api
tiers:
  pro: [{name: rate, capacity: 5, refill_rate: 1}, {name: quota, scope: tokens, requests_per_unit: 100, unit: month, max_overage: 20}]
descriptors: [{key: api_key, tier_from: api_keys}, {key: meter, tier_from: api_keys, scope: tokens}]`
	file := rig.Write(t, "api.yaml", plans)
	replica := rig.StartTollgate(t, "--rules", file)
	replica.Admin("PUT", "/domains/api/accounts/ann", `{"tier": "pro", "limits": {"name": "rate", "capacity": 900, "refill_rate": 1}}`)
	replica.Kill()
	renamed := strings.NewReplacer("name: rate", "name: burst", "tokens", "units").Replace(plans) + "\nscopes: {units: {formerly: tokens}}"
	rig.Must(t, os.WriteFile(file, []byte(renamed), 0o600))
	replica.Start()
	replica.WaitUntilReady()

	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.signIn(replica.AdminToken)
	o.goTo("Accounts")
	o.Click(link("ann"))
	o.See(fact("Own limits", "Not in force, since its tier has no such limit: rate."))
	o.Click(button("Edit overage caps"))
	o.Type(labelled("Scope units"), "5")
	o.confirm("Save")
	o.See(fact("Overage caps", "at most 5 in units"))
}
