package accounts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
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

func TestTheCommandNamesAnAccountWhoseLedgerIsOff(t *testing.T) {
	t.Parallel()
	avoidMidnight()
	database := databases["pgbouncer"](t)
	g := rig.StartTollgate(t, "--rules="+rig.Write(t, "api.yaml", paidRulesText), "--redis-url", rig.StartRedis(t).URL(), "--database-url", database)
	for _, account := range []string{"acme", "globex"} {
		wantStanding(t, g, newKey(t, g, account, "team"), "team")
	}
	g.WaitUntilBooked()
	wantText(t, run(t, g, "ledger", "verify"), "Checked 2 accounts: 0 off, 0 with usage")
	wantText(t, run(t, g, "ledger", "verify", "--json", "--domain", "api"), `{"findings":[],"accounts":2,"off":0,"missed":0,`)

	execSQL(t, openSQL(t, database), "UPDATE tollgate_ledger_days SET cost = 7 WHERE account = 'globex'")
	stdout, stderr, err := try(t, g, "", "ledger", "verify")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || strings.Contains(stdout, "acme") {
		t.Errorf("it ended with %v, and printed %s", err, stdout)
	}
	wantText(t, stdout+stderr, "OFF api globex default days: the period from", "its days have requests 1, refused 0, cost 7", "does not add up for 1 account")

	stdout, _, _ = try(t, g, "", "ledger", "verify", "--json")
	var found ledger.Verification
	if err := json.Unmarshal([]byte(stdout), &found); err != nil || found.Off != 1 || len(found.Findings) != 2 {
		t.Errorf("got %s, %v", stdout, err)
	}
}

func TestOnlyACSVForExcelHasAByteOrderMark(t *testing.T) {
	t.Parallel()
	const mark = "\uFEFF"
	avoidMidnight()
	g := rig.StartTollgate(t, rules(t))
	run(t, g, "accounts", "import", rig.Write(t, "from-excel.csv", mark+"account,tier,key\r\nMüller,pro,sk_0123456789abcdef\r\n"))
	wantStanding(t, g, key{Key: "sk_0123456789abcdef"}, "pro")
	g.WaitUntilBooked()
	piped := run(t, g, "usage", "--csv")
	if !strings.HasPrefix(piped, "account,") || !strings.Contains(piped, "\nMüller,default,") {
		t.Errorf("--csv gives %q", piped)
	}
	if plain, marked := admin(t, g, "GET", "/ledger?format=csv", ""), admin(t, g, "GET", "/ledger?format=excel", ""); plain != piped || marked != mark+piped {
		t.Errorf("the API gives %q and %q", plain, marked)
	}
	if saved := run(t, g, "usage", "--excel"); saved != mark+piped {
		t.Errorf("--excel gives %q", saved)
	}
}
