//go:build browser

package browser

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAConcurrentLimitIsShownAndEdited(t *testing.T) {
	t.Parallel()
	const plans = `
domain: api
tiers:
  pro: [{name: rate, capacity: 5, refill_rate: 2/day}, {name: streams, concurrent: 3, lease: 10m}]
api_keys: [{key: anns-key, account: ann, tier: pro}]
descriptors: [{key: api_key, tier_from: api_keys}]`
	replica := rig.StartTollgate(t, "--rules", rig.Write(t, "api.yaml", plans))
	expectLimit := func(want string) {
		t.Helper()
		rig.Eventually(t, "the limit is "+want, func() bool {
			return strings.Contains(replica.Admin("GET", "/domains/api/accounts/ann/usage", "").Body, want)
		})
	}
	caller := rig.Dial(t, replica.GRPCAddr)
	caller.Ask("api", "api_key=anns-key")
	caller.Ask("api", "api_key=anns-key")
	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.signIn(replica.AdminToken)
	o.goTo("Tiers")
	o.See(text("open at once, each for up to 10m"))

	// An edit of another limit leaves this one as it is.
	o.Click(button("Edit pro"))
	o.Type(labelled("Capacity"), "8")
	o.confirm("Save")
	o.See(`//*[@class="in-file"][contains(., "rate: 5 at once")][not(contains(., "streams"))]`)
	expectLimit("3 at once, each for up to 10m")

	o.Click(button("Edit pro"))
	o.Type(labelled("Open at once"), "4")
	o.Type(labelled("Lease"), "soon")
	o.Click(button("Save"))
	o.See(text("must be a time such as 30s"))
	o.Type(labelled("Lease"), "1h")
	o.confirm("Save")
	expectLimit("4 at once, each for up to 1h")

	o.goTo("Accounts")
	o.Click(link("ann"))
	o.See(gauge(2, 4))
	o.See(text("2 open now"))
	o.Click(button("Reset usage"))
	o.confirm("Reset usage")
	o.See(gauge(4, 4))
}
