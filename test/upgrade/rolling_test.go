//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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
`

const (
	// allowed is how many calls each tier admits.
	allowed = 600
	// usedBefore is how many calls the old replica admits before the new one starts.
	usedBefore = 200
)

func TestOldAndNewReplicasHoldOneQuota(t *testing.T) {
	for _, tier := range []string{"quota", "capped"} {
		t.Run(tier, func(t *testing.T) {
			old, upgraded, descriptor := startRollingUpgrade(t, tier)
			if got := countAdmitted(t, 2*allowed, descriptor, old, upgraded); got != allowed-usedBefore {
				t.Errorf("together they admitted %d more, want %d", got, allowed-usedBefore)
			}
			expectAllUsed(t, old, descriptor)
			old.Stop()
			expectAllUsed(t, upgraded, descriptor)
		})
	}
}

func TestAnOldReplicaSeesWhatANewOneSpent(t *testing.T) {
	old, upgraded, descriptor := startRollingUpgrade(t, "capped")
	if got := countAdmitted(t, allowed, descriptor, upgraded); got != allowed-usedBefore {
		t.Errorf("the new replica admitted %d, want %d", got, allowed-usedBefore)
	}
	if got := countAdmitted(t, 10, descriptor, old); got != 0 {
		t.Errorf("the old replica admitted %d past the cap", got)
	}
}

func TestAnOldBucketIsTakenOver(t *testing.T) {
	old, upgraded, descriptor := startRollingUpgrade(t, "bucket")
	old.Stop()
	if got := countAdmitted(t, allowed, descriptor, upgraded); got != allowed-usedBefore {
		t.Errorf("the new replica admitted %d, want %d", got, allowed-usedBefore)
	}
	rig.Eventually(t, "the new replica stops looking for old keys", func() bool {
		return upgraded.Metric("tollgate_redis_format1") == 0
	})
	expectAllUsed(t, upgraded, descriptor)
}

// startRollingUpgrade has an old replica count for an account, and then starts
// a new one beside it. The descriptor holds the account's key.
func startRollingUpgrade(t *testing.T, tier string) (old, upgraded *rig.Tollgate, descriptor string) {
	t.Helper()
	args := replicaArgs(rig.StartRedis(t), rig.Write(t, "rules.yaml", rollingRules))
	old = rig.StartRelease(t, format1Commit, args...)

	// The billing day is about two weeks off, so the month cannot turn during the test.
	billingDay := time.Now().UTC().AddDate(0, 0, 14).Day()
	callAdmin(t, old, "PUT", "/accounts/acme", fmt.Sprintf(`{"tier": %q, "billing_day": %d}`, tier, billingDay))
	var issued struct{ Key string }
	rig.Must(t, json.Unmarshal(callAdmin(t, old, "POST", "/accounts/acme/keys", "{}"), &issued))
	descriptor = "api_key=" + issued.Key

	if got := countAdmitted(t, usedBefore, descriptor, old); got != usedBefore {
		t.Fatalf("the old replica admitted %d of its first %d", got, usedBefore)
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
