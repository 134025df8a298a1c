package ledger_test

import (
	"sync/atomic"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

var (
	prepaidPlan = plan{tier: "prepaid", scope: "default", grant: 100}
	cappedPlan  = plan{tier: "capped", scope: "default", size: 100, maxOverage: 50}
)

// flood calls every replica for the first accounts, until the ledger has twice booked what that
// did. It returns how many calls of each account were admitted.
func (f *fleet) flood(accounts int) []int64 {
	admitted := make([]atomic.Int64, accounts)
	call := func(n int) {
		if account := n % accounts; rig.Admitted(f.ask(n/accounts, account, 1)) {
			admitted[account].Add(1)
		}
	}
	inParallel(200*accounts, call)
	load := startLoad(f.t, call)
	f.WaitUntilBooked()
	load.goOn()
	load.stop()
	f.WaitUntilBooked()

	counts := make([]int64, accounts)
	for account := range counts {
		counts[account] = admitted[account].Load()
	}
	return counts
}

// expectUsedUp floods the first accounts, which have used all of their plans.
func (f *fleet) expectUsedUp(when string, plans ...plan) {
	f.t.Helper()
	for account, admitted := range f.flood(len(plans)) {
		if admitted > 0 {
			f.t.Errorf("%+v: %s, %d more were admitted", plans[account], when, admitted)
		}
		f.expectBill(account, plans[account], plans[account].allowance())
	}
}

func TestReplicasThatStartWithoutRedisHandOutNothingAgain(t *testing.T) {
	t.Parallel()
	const partlyUsed, used = 2, 60
	f, redis := startOnRedis(t, paidRules)
	f.addPlans(prepaidPlan, cappedPlan, prepaidPlan)
	f.spend(0, 0, 100)
	f.spend(0, 1, 150)
	f.spend(0, partlyUsed, used)

	f.Stop()
	redis.Kill()
	f.Launch()
	f.addReplicas(2)
	f.WaitUntilReady()
	admitted := f.flood(3)
	t.Logf("without Redis, the accounts were admitted %v times", admitted)
	f.expectBill(0, prepaidPlan, 100)
	f.expectBill(1, cappedPlan, 150)
	if left := prepaidPlan.grant - used; admitted[partlyUsed] == 0 || admitted[partlyUsed] > 3*left {
		t.Errorf("three replicas admitted %d, where %d were left", admitted[partlyUsed], left)
	}

	redis.Start()
	f.waitForAll("tollgate_redis_up", 1)
	cost := used + admitted[partlyUsed]
	want := []int64{0, 0, max(0, prepaidPlan.grant-cost)}
	for account, got := range f.flood(3) {
		if got != want[account] {
			t.Errorf("with Redis back, account %d was admitted %d times, want %d", account, got, want[account])
		}
	}
	f.expectBill(partlyUsed, prepaidPlan, cost+want[partlyUsed])
}

func TestWhatRedisHasLostIsNotHandedOutAgain(t *testing.T) {
	t.Parallel()
	plans := []plan{prepaidPlan, cappedPlan}
	f, redis := startOnRedis(t, paidRules)
	f.addPlans(plans...)
	for account := range plans {
		f.spend(0, account, 10)
	}
	redis.Do("SAVE")
	for account, p := range plans {
		f.spend(0, account, uint32(p.allowance()-10))
	}
	f.WaitUntilBooked()

	// Each loss is first met by a new replica, which has the counts from the ledger alone.
	expectRefusedByNewReplica := func(when string, cost uint32) {
		f.addReplicas(1)
		for account := range plans {
			if response := f.ask(len(f.replicas)-1, account, cost); rig.Admitted(response) || rig.Degraded(response) {
				t.Errorf("%s, account %d got %v", when, account, response)
			}
		}
		f.expectUsedUp(when, plans...)
	}
	redis.Do("FLUSHALL")
	expectRefusedByNewReplica("after a flush", 100)

	redis.Kill()
	redis.Start()
	if redis.Stat("rdb_last_load_keys_loaded") == 0 {
		t.Fatal("Redis has not loaded its snapshot")
	}
	expectRefusedByNewReplica("after a restart from an older snapshot", 90)
}
