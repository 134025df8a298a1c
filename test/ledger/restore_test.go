package ledger_test

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// waitForUsage waits until each account, from number 0 on, has used exactly so much of its quota.
func (f *fleet) waitForUsage(want ...uint64) {
	f.t.Helper()
	right := 0
	rig.EventuallyEvery(f.t, 200*time.Millisecond, "all quotas are as they should be", func() bool {
		right = f.FirstUnwanted("monthly", right, len(want), func(n int, used uint64) bool { return used == want[n] })
		return right == len(want)
	})
}

func TestTenThousandQuotasComeBackExactlyAfterAFlushUnderLoad(t *testing.T) {
	t.Parallel()
	const accounts = 10_000
	f, redis := startOnRedis(t, rulesText)
	f.addAccounts("roomy", accounts)
	f.addReplicas(1)
	spent := make([]atomic.Uint64, accounts)
	spend := func(replica, account int, cost uint32) {
		f.spend(replica, account, cost)
		spent[account].Add(uint64(cost))
	}
	inParallel(accounts, func(n int) { spend(n, n, uint32(10+n%90)) })

	load := startLoad(t, func(n int) { spend(n, rand.IntN(accounts), 1) })
	load.goOn()
	redis.Do("FLUSHALL")
	rig.EventuallyEvery(t, 200*time.Millisecond, "quotas are coming back", func() bool {
		return f.Metric("tollgate_ledger_restored_total")+f.replicas[1].Metric("tollgate_ledger_restored_total") > 0
	})
	load.goOn()
	load.stop()

	f.WaitUntilBooked()
	want, rows := make([]uint64, accounts), f.rows()
	for n := range accounts {
		want[n] = spent[n].Load()
		if row := rows[rig.NumberedAccount(n)]; uint64(row.Cost) != want[n] {
			t.Fatalf("account %d spent %d, but the ledger has %+v", n, want[n], row)
		}
	}
	f.waitForUsage(want...)
}

func TestQuotasAndResetsComeBackAfterAnEvictionARollbackAndAFlush(t *testing.T) {
	t.Parallel()
	const evicted, rolledBack, reset = 0, 1, 2
	f, redis := startOnRedis(t, rulesText)
	f.addAccounts("roomy", 3)
	f.addReplicas(1)
	f.spend(0, evicted, 10)
	keys, err := redis.Client.Keys(t.Context(), "tg1:{*}u").Result() // the usage of the default scope
	rig.Must(t, err)
	if len(keys) != 1 {
		t.Fatalf("want the account's one key, got %q", keys)
	}
	f.spend(1, rolledBack, 20)
	f.spend(0, reset, 30)

	redis.Do("DEL", keys[0])
	f.spend(1, evicted, 1)
	f.waitForUsage(11, 20, 30)

	redis.Do("SAVE")
	f.spend(0, rolledBack, 5)
	f.change(reset, "/usage", `{"limit": "monthly", "used": 0}`)
	f.spend(1, reset, 2)
	redis.Kill()
	redis.Start()
	if snapshotKeys := redis.Do("KEYS", "*"); !strings.Contains(snapshotKeys, keys[0]) {
		t.Fatalf("Redis has not loaded its snapshot: %s", snapshotKeys)
	}
	f.waitForUsage(11, 25, 2)

	redis.Do("FLUSHALL")
	f.waitForUsage(11, 25, 2)
	if row := f.rows()[rig.NumberedAccount(reset)]; row.Cost != 32 {
		t.Errorf("the reset has changed what is billed: %+v", row)
	}
}

func TestAReplicaWithNoRedisHasQuotasAndCreditAsSoonAsItIsReady(t *testing.T) {
	t.Parallel()
	f := startFleet(t, rulesText)
	f.addAccounts("small", 2)
	f.setTier(1, "prepaid")
	f.change(1, "/credits/payment", `{"amount": 50}`)
	f.spend(0, 0, 15)
	f.spend(0, 1, 45)

	f.Stop()
	f.Start()
	f.WaitUntilReady()
	for account := range 2 {
		if rig.Admitted(f.ask(0, account, 6)) || !rig.Admitted(f.ask(0, account, 5)) {
			t.Errorf("account %d has not exactly 5 left", account)
		}
	}
}

func TestQuotasComeBackToOneShardOfACluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	f := startFleet(t, rulesText, "--redis-url", cluster.URL(), "--redis-mode", "cluster", "--database-url", rig.SQLiteURL(t))
	want := make([]uint64, 60)
	f.addAccounts("roomy", len(want))
	inParallel(len(want), func(n int) {
		want[n] = uint64(1 + n)
		f.spend(0, n, uint32(want[n]))
	})

	cluster.Masters[1].Do("FLUSHALL")
	inParallel(len(want), func(n int) {
		want[n]++
		f.spend(0, n, 1)
	})
	f.waitForUsage(want...)
	if restored := int(f.Metric("tollgate_ledger_restored_total")); restored == 0 || restored >= len(want) {
		t.Errorf("the metric counts %d quotas of %d, want one shard's", restored, len(want))
	}
}
