//go:build browser

package browser

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const staleWords = "was changed or deleted elsewhere"

// refusedAsStale presses a dialog's button, sees the refusal, and cancels.
func (o operator) refusedAsStale(action string) {
	o.t.Helper()
	o.Click("//dialog" + button(action))
	o.See("//dialog" + text(staleWords))
	o.confirm("Cancel")
}

func TestAStalePageChangesNothing(t *testing.T) {
	t.Parallel()
	const ann, override = "/domains/api/accounts/ann", "/domains/api/tiers/pro/override"
	replica := rig.StartTollgate(t, "--rules", rig.Write(t, "api.yaml", rules))
	colleague := func(method, path, body string) {
		t.Helper()
		if response := replica.Admin(method, path, body); response.Status != 200 {
			t.Fatal(response.Body)
		}
	}
	colleague("PUT", ann, `{"tier": "free"}`)
	colleague("PUT", override, `{"limits": {"name": "rate", "capacity": 11, "refill_rate": 1}}`)
	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.signIn(replica.AdminToken)

	o.goTo("Tiers")
	o.Click(button("Revert pro"))
	colleague("PUT", override, `{"limits": {"name": "rate", "capacity": 12, "refill_rate": 1}}`)
	o.refusedAsStale("Revert")
	o.See(`//span[@class="size"][.="12"]`)

	o.goTo("Accounts")
	o.Click(link("ann"))
	o.Click(button("Suspend"))
	colleague("PUT", ann, `{"tier": "pro"}`)
	o.refusedAsStale("Suspend")
	o.See(`//header//span[.="pro"]`)
	o.See(button("Suspend"))

	o.Click(button("Delete"))
	colleague("PUT", ann, `{"suspended": true}`)
	o.refusedAsStale("Delete account")
	o.See(button("Resume"))

	o.Click(button("Change tier"))
	colleague("DELETE", ann, "")
	o.refusedAsStale("Change tier")
	o.See(text("No such account"))
}

func TestAChangeWhoseReplyIsCutMayHaveBeenApplied(t *testing.T) {
	t.Parallel()
	replica := rig.StartTollgate(t, "--rules", rig.Write(t, "api.yaml", rules))
	replica.Admin("PUT", "/domains/api/accounts/ann", `{"tier": "free"}`)
	proxy := rig.StartProxy(t, replica.AdminAddr)
	o := visit(t, "http://"+proxy.Addr+"/")
	o.signIn(replica.AdminToken)
	o.goTo("Accounts")
	o.Click(link("ann"))
	o.Click(button("Suspend"))
	proxy.CutNextReply("PUT /api/v1")
	o.Click("//dialog" + button("Suspend"))
	o.See("//dialog" + text("may have been applied"))
	if account := replica.Admin("GET", "/domains/api/accounts/ann", "").Body; !strings.Contains(account, `"suspended":true`) {
		t.Errorf("the change did not reach the replica: %s", account)
	}
}
