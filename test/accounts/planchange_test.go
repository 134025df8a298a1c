package accounts_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// No bucket of these rules refills a whole token within a test, but that of the tier fast.
const planRules = `
domain: api
tiers:
  free:
    - {name: daily, capacity: 1000, refill_rate: 1/day}
  pro:
    - {name: burst, capacity: 200, refill_rate: 1/hour}
    - {name: daily, capacity: 5000, refill_rate: 2/day}
  fast:
    - {name: daily, capacity: 5000, refill_rate: 1000000000}
  metered:
    - {name: monthly, requests_per_unit: 200000, unit: month}
descriptors:
  - {key: api_key, tier_from: api_keys}
`

func TestAnUpgradeKeepsTheUsageOfABucketWithTheSameName(t *testing.T) {
	onEachStore(t, planRules, func(t *testing.T, r *replica) {
		r.spend(100, "api_key="+newKey(t, r.Tollgate, "acme", "free").Key)
		r.putAccount("acme", `{"tier": "pro"}`)
		r.wantUsed("acme", map[string]uint64{"burst": 0, "daily": 100})
	})
}

func TestAnUpgradeDoesNotApplyItsRateToThePast(t *testing.T) {
	onEachStore(t, planRules, func(t *testing.T, r *replica) {
		descriptor := "api_key=" + newKey(t, r.Tollgate, "acme", "free").Key
		r.spend(1000, descriptor)
		r.putAccount("acme", `{"tier": "fast"}`)
		if got := r.remaining(descriptor); got != 4000 {
			t.Errorf("%d remain at the first call on the new tier, want 4000", got)
		}
	})
}

func TestAMonthlyLimitAddedAboveAnotherShowsTheSameUsage(t *testing.T) {
	onEachStore(t, planRules, func(t *testing.T, r *replica) {
		descriptor := "api_key=" + newKey(t, r.Tollgate, "acme", "metered").Key
		r.spend(150_000, descriptor)
		admin(t, r.Tollgate, "PUT", "/tiers/metered/override", `{"limits": [
			{"name": "cap", "requests_per_unit": 160000, "unit": "month"},
			{"name": "monthly", "requests_per_unit": 200000, "unit": "month"}]}`)
		r.wantUsed("acme", map[string]uint64{"cap": 150_000, "monthly": 150_000})
		r.spend(1, descriptor)
		r.wantUsed("acme", map[string]uint64{"cap": 150_001, "monthly": 150_001})
	})
}

func TestARefusalUnderASlowerRateExtendsTheKeyInRedis(t *testing.T) {
	r := startReplica(t, "redis", planRules)
	descriptor := "api_key=" + newKey(t, r.Tollgate, "acme", "free").Key
	r.spend(60, descriptor)
	admin(t, r.Tollgate, "PUT", "/tiers/free/override", `{"limits": {"name": "daily", "capacity": 50, "refill_rate": "1/year"}}`)
	if rig.Admitted(r.spend(1, descriptor)) {
		t.Fatal("a bucket that shrank below its usage admitted a call")
	}

	keys, err := r.redis.Client.Keys(t.Context(), "tg1:{????????????????????}*").Result()
	rig.Must(t, err)
	if len(keys) != 1 {
		t.Fatalf("want one usage in Redis, got %q", keys)
	}
	const year = 365 * 24 * time.Hour
	if years := r.redis.Client.PTTL(t.Context(), keys[0]).Val().Round(year) / year; years != 50 {
		t.Errorf("the usage expires in %d years, want 50", years)
	}
}

func TestABillingDayThatIsMovedBackRestoresTheReset(t *testing.T) {
	onEachStore(t, planRules, func(t *testing.T, r *replica) {
		today := time.Now().UTC().Truncate(24 * time.Hour)
		for _, daysAhead := range []struct{ right, mistaken int }{{1, 0}, {1, 11}, {11, 1}} {
			for _, usedEarlier := range []uint64{0, 5} {
				account := fmt.Sprintf("right-%d-mistaken-%d-used-%d", daysAhead.right, daysAhead.mistaken, usedEarlier)
				right, mistaken := today.AddDate(0, 0, daysAhead.right), today.AddDate(0, 0, daysAhead.mistaken)
				r.putAccount(account, fmt.Sprintf(`{"tier": "metered", "billing_day": %d}`, right.Day()))
				descriptor := "api_key=" + newKey(t, r.Tollgate, account, "metered").Key
				r.spend(usedEarlier, descriptor)

				r.putAccount(account, fmt.Sprintf(`{"billing_day": %d}`, mistaken.Day()))
				r.spend(1, descriptor)
				r.putAccount(account, fmt.Sprintf(`{"billing_day": %d}`, right.Day()))

				if got := r.usage(account)[0]; got.Used != usedEarlier+1 || !got.ResetAt.Equal(right) {
					t.Errorf("%s has used %d until %v, want %d until %v", account, got.Used, got.ResetAt, usedEarlier+1, right)
				}
			}
		}
	})
}
