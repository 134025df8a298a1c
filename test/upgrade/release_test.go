//go:build upgrade

package upgrade

import (
	"encoding/json"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// The last releases that stored format 1 and format 2.
const (
	format1Commit = "5a0a1c4"
	format2Commit = "9afd59e"
)

// replicaArgs are the flags of old and new replicas alike. The long timeout
// keeps a busy machine from deciding a call without Redis.
func replicaArgs(redis *rig.Redis, rules string) []string {
	return []string{"--redis-url", redis.URL(), "--rules", rules, "--store-timeout", "30s"}
}

// callAdmin makes a call in the domain that must succeed, and returns the reply's body.
func callAdmin(t *testing.T, g *rig.Tollgate, method, path, body string) []byte {
	t.Helper()
	response := g.Admin(method, "/domains/"+domain+path, body)
	if response.Status >= 300 {
		t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	return []byte(response.Body)
}

// reportedUsage asks a replica's admin API for a descriptor's usage.
func reportedUsage(t *testing.T, g *rig.Tollgate, descriptor string) []usages.LimitUsage {
	t.Helper()
	body, err := json.Marshal(adminDescriptor(descriptor))
	rig.Must(t, err)
	var usage usages.Usage
	rig.Must(t, json.Unmarshal(callAdmin(t, g, "POST", "/usage", string(body)), &usage))
	return usage.Limits
}

func adminDescriptor(descriptor string) (d admin.Descriptor) {
	for _, entry := range entriesOf(descriptor) {
		d.Entries = append(d.Entries, admin.Entry(entry))
	}
	return d
}
