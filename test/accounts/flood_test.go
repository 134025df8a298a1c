package accounts_test

import (
	"fmt"
	"testing"
)

// The tier has a bucket, because the ledger would bring a quota back if it were dropped.
const floodRules = `
domain: api
tiers: {free: {name: slow, capacity: 100, refill_rate: 1/day}}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: trial_key, tier_from: api_keys, default_tier: free}
  - {key: visitor, rate_limit: {requests_per_unit: 100, unit: day}}
`

// Each stranger uses more of its limit than any account has, so that a store
// which drops the least used would drop the accounts.
func TestStrangersPushNoAccountOutOfMemory(t *testing.T) {
	const maxKeys, accounts, strangers = 100, 10, 1000
	for name, store := range map[string]string{"memory": "memory", "outage": "redis"} {
		t.Run(name, func(t *testing.T) {
			r := startReplica(t, store, floodRules, "--memory-max-keys", fmt.Sprint(maxKeys))
			var descriptors []string
			for i := range accounts {
				descriptors = append(descriptors, "api_key="+newKey(t, r.Tollgate, fmt.Sprint("customer-", i), "free").Key)
				r.spend(9, descriptors[i])
			}
			if r.redis != nil {
				r.redis.Kill()
			}
			for i := range strangers / 2 {
				r.spend(10, fmt.Sprint("visitor=", i), fmt.Sprint("trial_key=invented-", i))
			}

			for i, descriptor := range descriptors {
				if got := r.remaining(descriptor); got != 91 {
					t.Errorf("account %d has %d remaining, want 91", i, got)
				}
			}
			// In an outage the first strangers are kept apart, in their half of the backlog.
			dropped := float64(accounts + strangers - maxKeys)
			if r.redis != nil {
				dropped -= maxKeys / 2
			}
			for label, want := range map[string]float64{`client="known"`: 0, `client="unknown"`: dropped} {
				if got := r.Metric("tollgate_memory_drops_total", label); got != want {
					t.Errorf("%v drops with %s, want %v", got, label, want)
				}
			}
		})
	}
}
