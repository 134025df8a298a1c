//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const rollingRules = `
domain: api
tiers:
  quota: {name: quota, requests_per_unit: 600, unit: month}
  capped:
    - {name: quota, requests_per_unit: 5000, unit: month}
    - {name: cap, requests_per_unit: 600, unit: month}
  bucket: {name: rate, capacity: 600, refill_rate: 1/day}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - key: client
    rate_limit:
      - {name: quota, requests_per_unit: 5000, unit: year}
      - {name: cap, requests_per_unit: 600, unit: year}
`

const (
	// allowed is how many calls each tier admits.
	allowed = 600
	// usedBefore is how many calls the old replica admits before the new one starts.
	usedBefore = 200
	// noAccount is the descriptor of a client that has no account.
	noAccount = "client=a"
)

func TestAnAccountsUsageIsTakenOverAndThenCountedApart(t *testing.T) {
	for _, tier := range []string{"quota", "capped", "bucket"} {
		t.Run(tier, func(t *testing.T) {
			old, upgraded, descriptor := startRollingUpgrade(t, tier)
			for _, g := range []*rig.Tollgate{upgraded, old} {
				if got := countAdmitted(t, allowed, descriptor, g); got != allowed-usedBefore {
					t.Errorf("a replica admitted %d more, want %d", got, allowed-usedBefore)
				}
			}
			old.Stop()
			expectAllUsed(t, upgraded, descriptor)
		})
	}
}

func TestOldAndNewReplicasShareTheWindowsOfAClientWithNoAccount(t *testing.T) {
	old, upgraded, _ := startRollingUpgrade(t, "quota")
	if got := countAdmitted(t, 2*allowed, noAccount, old, upgraded); got != allowed-usedBefore {
		t.Errorf("together they admitted %d more, want %d", got, allowed-usedBefore)
	}
	expectAllUsed(t, old, noAccount)
	old.Stop()
	expectAllUsed(t, upgraded, noAccount)
}

// startRollingUpgrade has an old replica count for an account and for noAccount, and then starts
// a new one beside it. The descriptor holds the account's key.
func startRollingUpgrade(t *testing.T, tier string) (old, upgraded *rig.Tollgate, descriptor string) {
	t.Helper()
	args := replicaArgs(rig.StartRedis(t), rig.Write(t, "rules.yaml", rollingRules))
	old = rig.StartRelease(t, format1Commit, args...)

	callAdmin(t, old, "PUT", "/accounts/acme", fmt.Sprintf(`{"tier": %q, "billing_day": %d}`, tier, farBillingDay()))
	var issued struct{ Key string }
	rig.Must(t, json.Unmarshal(callAdmin(t, old, "POST", "/accounts/acme/keys", "{}"), &issued))
	descriptor = "api_key=" + issued.Key

	for _, client := range []string{descriptor, noAccount} {
		if got := countAdmitted(t, usedBefore, client, old); got != usedBefore {
			t.Fatalf("the old replica admitted %d of its first %d", got, usedBefore)
		}
	}
	return old, rig.StartTollgate(t, append(args, "--database-url", rig.SQLiteURL(t))...), descriptor
}

// countAdmitted makes a number of calls, several at a time, to the replicas in turn.
func countAdmitted(t *testing.T, calls int, descriptor string, replicas ...*rig.Tollgate) int {
	t.Helper()
	const concurrency = 16
	var callers []*rig.Caller
	for _, g := range replicas {
		callers = append(callers, rig.Dial(t, g.GRPCAddr))
	}
	turns := make(chan *rig.Caller, calls)
	for i := range calls {
		turns <- callers[i%len(callers)]
	}
	close(turns)

	var admitted atomic.Int64
	var workers sync.WaitGroup
	for range concurrency {
		workers.Go(func() {
			for caller := range turns {
				response, err := caller.ShouldRateLimit(t.Context(), rig.Request(domain, descriptor))
				if err != nil || rig.Degraded(response) {
					t.Errorf("a call was not decided in Redis: %v, %v", response, err)
					return
				}
				if rig.Admitted(response) {
					admitted.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return int(admitted.Load())
}

func expectAllUsed(t *testing.T, g *rig.Tollgate, descriptor string) {
	t.Helper()
	for _, l := range reportedUsage(t, g, descriptor) {
		if l.Used != allowed {
			t.Errorf("%s has used %d, want %d", l.Name, l.Used, allowed)
		}
	}
}
