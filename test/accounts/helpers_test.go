// Package accounts_test drives accounts through the built program.
package accounts_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const rulesText = `
domain: api
tiers:
  free: {name: daily, requests_per_unit: 4, unit: day}
  pro: {name: daily, requests_per_unit: 7, unit: day}
  bulk: {name: rate, capacity: 1000000, refill_rate: 1000}
descriptors:
  - {key: api_key, tier_from: api_keys}
`

func rules(t testing.TB) string { return "--rules=" + rig.Write(t, "api.yaml", rulesText) }

// avoidMidnight keeps a daily limit from resetting in the middle of a test.
func avoidMidnight() {
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < time.Minute {
		time.Sleep(left)
	}
}

// admin makes a call below the domain's path, which must succeed.
func admin(t testing.TB, g *rig.Tollgate, method, path, body string) string {
	t.Helper()
	response := g.Admin(method, "/domains/api"+path, body)
	if response.Status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	return response.Body
}

type key struct{ ID, Key string }

func newKey(t testing.TB, g *rig.Tollgate, account, tier string) (k key) {
	t.Helper()
	admin(t, g, "PUT", "/accounts/"+account, fmt.Sprintf(`{"tier": %q}`, tier))
	rig.Must(t, json.Unmarshal([]byte(admin(t, g, "POST", "/accounts/"+account+"/keys", "")), &k))
	return k
}

// standing asks a replica about a key, spending nothing. It returns the key's
// tier, or else why it is refused.
func standing(t testing.TB, g *rig.Tollgate, k key) string {
	t.Helper()
	body := fmt.Sprintf(`{"domain":"api","descriptors":[{"hits_addend":0,"entries":[{"key":"api_key","value":%q}]}]}`, k.Key)
	var reply struct{ DynamicMetadata struct{ Reason, Tier string } }
	rig.Must(t, json.Unmarshal([]byte(rig.Fetch(t, "POST", "http://"+g.HTTPAddr+"/json", body).Body), &reply))
	if reason := reply.DynamicMetadata.Reason; reason != "" && reason != "over_limit" {
		return reason
	}
	return reply.DynamicMetadata.Tier
}

func wantStanding(t testing.TB, g *rig.Tollgate, k key, want string) {
	t.Helper()
	if got := standing(t, g, k); got != want {
		t.Fatalf("key %s: got %q, want %q", k.ID, got, want)
	}
}

func awaitStanding(t testing.TB, g *rig.Tollgate, k key, want string) {
	t.Helper()
	rig.Eventually(t, "the key is "+want, func() bool { return standing(t, g, k) == want })
}

// try runs a command with a replica's settings, and returns its two outputs.
func try(t testing.TB, g *rig.Tollgate, stdin string, args ...string) (stdout, stderr string, err error) {
	cmd := exec.Command(rig.Binary(t), args...)
	var complaints strings.Builder
	// A program with the race detector otherwise sleeps for a second as it ends.
	cmd.Env = append(append(os.Environ(), g.Env...), "GORACE=atexit_sleep_ms=0")
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &complaints
	output, err := cmd.Output()
	return string(output), complaints.String(), err
}

func run(t testing.TB, g *rig.Tollgate, args ...string) string {
	t.Helper()
	stdout, stderr, err := try(t, g, "", args...)
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, stderr)
	}
	return stdout
}

func wantText(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}
