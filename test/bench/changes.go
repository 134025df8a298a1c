package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	// farRoundTrip is how far away the database is, and changeRounds how often each kind of change is timed.
	farRoundTrip = 400 * time.Millisecond
	changeRounds = 5
)

const changeRules = `
domain: api
tiers:
  free: {name: monthly, requests_per_unit: 1000, unit: month}
  pro: {name: monthly, requests_per_unit: 1000000, unit: month, credit: true}
descriptors:
  - {key: api_key, tier_from: api_keys}
`

// timedChange is one call of the admin API. In its path and body, {n} is the round and {key} the id of the key that was issued last.
type timedChange struct{ name, method, path, body string }

var timedChanges = []timedChange{
	{"Create an account", "PUT", "/domains/api/accounts/acme-{n}", `{"tier": "pro"}`},
	{"The same again", "PUT", "/domains/api/accounts/acme-{n}", `{"tier": "pro"}`},
	{"Issue a key", "POST", "/domains/api/accounts/acme-{n}/keys", ""},
	{"Revoke it", "DELETE", "/domains/api/keys/{key}", ""},
	{"The same again", "DELETE", "/domains/api/keys/{key}", ""},
	{"Grant credit", "PUT", "/domains/api/accounts/acme-{n}/credits/invoice", `{"amount": 500}`},
	{"Reset a quota", "PUT", "/domains/api/accounts/acme-{n}/usage", `{"used": 0}`},
	{"Deny a range", "PUT", "/domains/api/ranges/10.0.{n}.0/24", `{"action": "deny"}`},
	{"Override a tier", "PUT", "/domains/api/tiers/free/override", `{"limits": {"name": "monthly", "requests_per_unit": 20{n}, "unit": "month"}}`},
	{"Create a staff token", "POST", "/tokens", `{"name": "staff-{n}", "role": "read"}`},
	{"Import an account", "POST", "/domains/api/import", "account,tier\nimported-{n},pro\n"},
	{"Import one with its usage", "POST", "/domains/api/import", "account,tier,quota_used\nused-{n},pro,5\n"},
	{"Delete an account", "DELETE", "/domains/api/accounts/acme-{n}", ""},
}

// reportChanges times each kind of change through a replica whose database is far away. It has a
// little traffic, so its ledger is at work, and another replica makes a change each second.
func reportChanges(t rig.T, _ load) string {
	postgres, redis := rig.StartPostgres(t), rig.StartRedis(t)
	url, way := postgres.NewDatabase(t), rig.StartProxy(t, postgres.Addr)
	args := []string{"--rules", rig.Write(t, "rules.yaml", changeRules), "--redis-url", redis.URL(), "--database-url"}
	near := rig.StartTollgate(t, append(args, url)...)
	near.MustAdmin("POST", "/domains/api/import", rig.NumberedAccounts("pro", 1))
	far := rig.StartTollgate(t, append(args, rig.Via(t, url, way.Addr))...)
	way.SetRoundTrip(farRoundTrip)

	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		caller := rig.Dial(t, far.GRPCAddr)
		for n, ticks := 0, time.Tick(time.Second); ; n++ {
			select {
			case <-done:
				return
			case <-ticks:
			}
			caller.Ask("api", "api_key="+rig.NumberedKey(0))
			near.MustAdmin("PUT", fmt.Sprint("/domains/api/accounts/other-", n), `{"tier": "free"}`)
		}
	}()
	defer func() {
		close(done)
		<-stopped
	}()

	took := make([][]time.Duration, len(timedChanges))
	var key struct{ ID string }
	// Round 0 is not timed, since it may open another connection.
	for round := range 1 + changeRounds {
		for i, change := range timedChanges {
			fill := strings.NewReplacer("{n}", fmt.Sprint(round), "{key}", key.ID).Replace
			began := time.Now()
			reply := far.MustAdmin(change.method, fill(change.path), fill(change.body))
			if round > 0 {
				took[i] = append(took[i], time.Since(began))
			}
			if strings.HasSuffix(change.path, "/keys") {
				rig.Must(t, json.Unmarshal([]byte(reply), &key))
			}
		}
	}

	var report strings.Builder
	fmt.Fprintf(&report, "| With the database %v away | Median s | Longest s |\n|---|--:|--:|", farRoundTrip)
	for i, change := range timedChanges {
		slices.Sort(took[i])
		fmt.Fprintf(&report, "\n| %s | %.1f | %.1f |", change.name, took[i][changeRounds/2].Seconds(), slices.Max(took[i]).Seconds())
	}
	return report.String()
}
