package accounts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestTheCommandsShowTheLedgerAndGuardAQuota(t *testing.T) {
	avoidMidnight()
	g := rig.StartTollgate(t, "--rules="+rig.Write(t, "api.yaml", paidRulesText))
	k := newKey(t, g, "acme", "team")
	admin(t, g, "PUT", "/accounts/acme/credits/paid", `{"amount": 5}`)
	body := fmt.Sprintf(`{"domain":"api","hits_addend":10,"descriptors":[{"entries":[{"key":"api_key","value":%q}]}]}`, k.Key)
	wantText(t, rig.Fetch(t, "POST", "http://"+g.HTTPAddr+"/json", body).Body, `"OK"`)
	rig.Eventually(t, "the cost is booked", func() bool { return strings.Contains(admin(t, g, "GET", "/ledger", ""), `"cost":10`) })

	wantText(t, run(t, g, "accounts", "usage", "acme"), "USED FROM CREDIT CREDIT LEFT OVERAGE REMAINING", "monthly 4 5 0 1 of 100 99")
	rig.Eventually(t, "the account is past its quota", func() bool {
		return strings.Contains(admin(t, g, "GET", "/ledger/near-quota", ""), `"size":4,"used":10,"percent":250`)
	})

	for want, args := range map[string][]string{
		`give back the quota "monthly"`: {"accounts", "reset", "acme"},
		"add --limit NAME":              {"accounts", "reset", "acme", "--limit", ""},
		"either a limit or --all":       {"accounts", "reset", "acme", "monthly", "--all"},
		"name the limit once":           {"accounts", "reset", "acme", "monthly", "--limit", "rate"},
		"either --csv or --json":        {"usage", "--csv", "--json"},
		"the account is empty":          {"usage", ""},
		"there is none with that id":    {"usage", "acm", "--csv"},
		"by: it must be hour":           {"usage", "--by", "week"},
		`did you mean "api"?`:           {"usage", "--domain", "apj"},
	} {
		if _, stderr, err := try(t, g, "", args...); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%v: got %v and %q, want %q", args, err, stderr, want)
		}
	}
	wantText(t, run(t, g, "accounts", "reset", "acme", "--limit", "monthly", "--used", "1"), "monthly 1 5 0 1 of 100 102")
	wantText(t, run(t, g, "accounts", "reset", "acme", "--all"), "monthly 0 5 0 1 of 100 103")

	// Neither a reset nor a deletion changes the ledger.
	admin(t, g, "DELETE", "/accounts/acme", "")
	wantText(t, run(t, g, "usage"), "COST INCLUDED FROM CREDIT OVERAGE TIER CLOSED acme default 2", "1 0 10 4 5 1 team false")
	wantText(t, run(t, g, "usage", "acme", "--json"), `{"through":"2`, `"included":4,"from_credit":5,"overage":1`)
	wantText(t, run(t, g, "usage", "--csv", "--by", "day,key"), "requests,refused,cost acme,default,"+k.ID+",", "Z,1,0,10")
}
