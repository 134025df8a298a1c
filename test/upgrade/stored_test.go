//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// No test uses up a limit of these rules.
const accountRules = `
domain: api
tiers:
  free: {name: rate, capacity: 100000000, refill_rate: 1000}
  pro: {name: rate, capacity: 200000000, refill_rate: 1000}
  team: {name: rate, capacity: 300000000, refill_rate: 1000}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: remote_address}
`

// importedAccounts is enough for a journal of several entries.
const importedAccounts = 1500

// issuedKey is the answer to a call that makes a key.
type issuedKey struct{ ID, Key string }

func issueKey(t *testing.T, g *rig.Tollgate, account, body string) (k issuedKey) {
	t.Helper()
	rig.Must(t, json.Unmarshal(callAdmin(t, g, "POST", "/accounts/"+account+"/keys", body), &k))
	return k
}

// answers maps a descriptor to what a replica must make of it: a tier, or the reason for a refusal.
type answers map[string]string

// storeEverything stores something of each kind through a replica, and returns the answers that follow from it.
func storeEverything(t *testing.T, g *rig.Tollgate) answers {
	t.Helper()
	callAdmin(t, g, "POST", "/import", rig.NumberedAccounts("free", importedAccounts))
	for account, body := range map[string]string{
		"acme":    `{"tier": "pro", "billing_day": 31, "limits": {"name": "rate", "capacity": 250000000, "refill_rate": 7}}`,
		"trial":   `{"tier": "team", "tier_until": "2099-01-31", "next_tier": "free"}`,
		"late":    `{"tier": "pro", "suspended": true}`,
		"deleted": `{"tier": "pro"}`,
	} {
		callAdmin(t, g, "PUT", "/accounts/"+account, body)
	}
	revoked, expired := issueKey(t, g, "acme", "{}"), issueKey(t, g, "acme", "{}")
	want := answers{
		"api_key=" + issueKey(t, g, "acme", `{"expires_at": "2099-06-30"}`).Key: "pro",
		"api_key=" + issueKey(t, g, "trial", "{}").Key:                          "team",
		"api_key=" + issueKey(t, g, "late", "{}").Key:                           "suspended",
		"api_key=" + issueKey(t, g, "deleted", "{}").Key:                        "unknown_key",
		"api_key=" + revoked.Key:                                                "unknown_key",
		"api_key=" + expired.Key:                                                "unknown_key",
		"api_key=" + rig.NumberedKey(importedAccounts-1):                        "free",
		"remote_address=198.51.100.7":                                           "denied",
		"remote_address=203.0.113.7":                                            "",
	}
	callAdmin(t, g, "DELETE", "/keys/"+revoked.ID, "")
	callAdmin(t, g, "PATCH", "/keys/"+expired.ID, `{"expires_at": "2020-01-01"}`)
	callAdmin(t, g, "DELETE", "/accounts/deleted", "")
	for _, tier := range []string{"free", "team"} {
		callAdmin(t, g, "PUT", "/tiers/"+tier+"/override", `{"limits": {"name": "rate", "capacity": 150000000, "refill_rate": 1000}}`)
	}
	callAdmin(t, g, "DELETE", "/tiers/team/override", "")
	callAdmin(t, g, "PUT", "/ranges/198.51.100.0/24", `{"action": "deny", "expires_at": "2099-01-01", "note": "scraper"}`)
	callAdmin(t, g, "PUT", "/ranges/2001:db8::/32", `{"action": "allow"}`)
	callAdmin(t, g, "PUT", "/ranges/203.0.113.0/24", `{"action": "deny"}`)
	callAdmin(t, g, "DELETE", "/ranges/203.0.113.0/24", "")
	return want
}

// item is an item of one of the admin API's lists.
type item map[string]any

// listings maps a path of the admin API to all the items of its list.
type listings map[string][]item

func readListings(t *testing.T, g *rig.Tollgate) listings {
	t.Helper()
	all := listings{"/audit": listAll(t, g, "/audit")}
	for _, path := range []string{"/accounts", "/accounts/acme/keys", "/accounts/trial/keys", "/tiers", "/ranges"} {
		all["/domains/api"+path] = listAll(t, g, "/domains/api"+path)
	}
	return all
}

func listAll(t *testing.T, g *rig.Tollgate, path string) (items []item) {
	t.Helper()
	for query := ""; ; {
		var page struct {
			Items []item
			Next  string
		}
		response := g.Admin("GET", path+query, "")
		rig.Must(t, json.Unmarshal([]byte(response.Body), &page))
		if len(page.Items) == 0 {
			t.Fatalf("%s: %d %s", path, response.Status, response.Body)
		}
		items = append(items, page.Items...)
		if page.Next == "" {
			return items
		}
		query = "?limit=1000&after=" + page.Next
	}
}

// expectListings checks that a new replica lists each item of the old one's. It may have more items, and more fields.
func expectListings(t *testing.T, g *rig.Tollgate, old listings) {
	t.Helper()
	for path, items := range readListings(t, g) {
		byName := map[string]item{}
		for _, got := range items {
			byName[got.name()] = got
		}
		for _, want := range old[path] {
			if got := byName[want.name()]; !got.covers(want) {
				t.Fatalf("%s has\n%v\nwant\n%v", path, got, want)
			}
		}
	}
}

func (i item) name() string { return fmt.Sprint(i["id"], i["name"], i["cidr"]) }

// covers reports whether i has all the fields of old. A tier's count of accounts is left out, since tests add some.
func (i item) covers(old item) bool {
	for field, want := range old {
		if field != "accounts" && !reflect.DeepEqual(i[field], want) {
			return false
		}
	}
	return true
}

// expectImports checks how many journals the audit trail says were imported.
func expectImports(t *testing.T, g *rig.Tollgate, want int) {
	t.Helper()
	imports := slices.DeleteFunc(listAll(t, g, "/audit"), func(entry item) bool { return entry["action"] != "upgrade" })
	if len(imports) != want {
		t.Errorf("want %d imports, got %v", want, imports)
	}
}
