package accounts_test

import (
	"math"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const tokenRules = `
domain: api
tiers:
  free:
    - {name: requests, requests_per_unit: 100, unit: day}
    - {name: tokens, scope: tokens, requests_per_unit: 20000, unit: day, overdraft: true}
    - {name: tpm, scope: tokens, capacity: 50000, refill_rate: 1/day, overdraft: true}
    - {name: strict, scope: tokens, requests_per_unit: 90000, unit: month}
descriptors:
  - {key: api_key, tier_from: api_keys}
  - {key: tokens, tier_from: api_keys, scope: tokens}
`

func TestACostIsRecordedWhateverBecameOfItsKey(t *testing.T) {
	onEachStore(t, tokenRules, func(t *testing.T, r *replica) {
		for account, shutOut := range map[string]func(k key){
			"revoked":   func(k key) { admin(t, r.Tollgate, "DELETE", "/keys/"+k.ID, "") },
			"expired":   func(k key) { admin(t, r.Tollgate, "PATCH", "/keys/"+k.ID, `{"expires_at": "2020-01-01"}`) },
			"suspended": func(key) { r.putAccount("suspended", `{"suspended": true}`) },
			"denied":    func(key) { admin(t, r.Tollgate, "PUT", "/ranges/203.0.113.0/24", `{"action": "deny"}`) },
		} {
			k := newKey(t, r.Tollgate, account, "free")
			shutOut(k)
			report := []string{"tokens=" + k.Key}
			if account == "denied" {
				report = append(report, "remote_address=203.0.113.5")
			}
			if rig.Admitted(r.spend(30_000, report...)) {
				t.Errorf("%s was admitted", account)
			}
			r.wantUsed(account, map[string]uint64{"requests": 0, "tokens": 30_000, "tpm": 30_000, "strict": 0})
		}
	})
}

func TestARevokedKeysOrdinaryCallsDrainNothing(t *testing.T) {
	r := startReplica(t, "memory", tokenRules)
	k := newKey(t, r.Tollgate, "acme", "free")
	admin(t, r.Tollgate, "DELETE", "/keys/"+k.ID, "")
	request := rig.Request("api", "api_key="+k.Key, "tokens="+k.Key)
	request.Descriptors[1].HitsAddend = wrapperspb.UInt64(500)
	response, err := r.caller.ShouldRateLimit(t.Context(), request)
	rig.Must(t, err)
	if rig.Admitted(response) {
		t.Error("a revoked key was admitted")
	}
	r.wantUsed("acme", map[string]uint64{"requests": 0, "tokens": 0, "tpm": 0, "strict": 0})
}

func TestTheLargestQuotaIsShownAndSetExactly(t *testing.T) {
	const rules = `
domain: api
tiers: {huge: {name: monthly, requests_per_unit: 1000000000000000, unit: month}}
descriptors: [{key: api_key, tier_from: api_keys}]
`
	onEachStore(t, rules, func(t *testing.T, r *replica) {
		descriptor := "api_key=" + newKey(t, r.Tollgate, "acme", "huge").Key
		status := r.spend(10_000_000_001, descriptor).Statuses[0]
		if status.CurrentLimit.RequestsPerUnit != math.MaxUint32 || status.LimitRemaining != math.MaxUint32 {
			t.Errorf("want 4294967295 in both fields, got %v", status)
		}
		if got := r.usage("acme")[0]; got.Size != 1e15 || got.Used != 10_000_000_001 || got.Remaining != 1e15-10_000_000_001 {
			t.Errorf("the admin API shows %+v", got)
		}

		admin(t, r.Tollgate, "PUT", "/accounts/acme/usage", `{"used": 999999999999999}`)
		if !rig.Admitted(r.spend(1, descriptor)) || rig.Admitted(r.spend(1, descriptor)) {
			t.Error("want exactly one more call admitted")
		}
		r.wantUsed("acme", map[string]uint64{"monthly": 1e15})
	})
}

func TestAUsageThatABucketCannotHoldIsRefused(t *testing.T) {
	r := startReplica(t, "memory", tokenRules)
	r.putAccount("acme", `{"tier": "free"}`)
	response := r.Admin("PUT", "/domains/api/accounts/acme/usage", `{"limit": "tpm", "used": 10000000000}`)
	wantText(t, response.Body, "for a bucket it can be at most 4294967295")
	r.wantUsed("acme", map[string]uint64{"requests": 0, "tokens": 0, "tpm": 0, "strict": 0})
}
