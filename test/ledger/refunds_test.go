package ledger_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/jackc/pgx/v5"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func receiptOf(response *rlsv3.RateLimitResponse) string {
	return response.GetDynamicMetadata().GetFields()["receipt"].GetStringValue()
}

// fail has one replica admit a cost, and the next one learn that its request ended in a 503.
func (f *fleet) fail(replica, account int, cost uint32) {
	receipt := receiptOf(f.ask(replica, account, cost))
	if receipt == "" {
		f.t.Errorf("account %d got no receipt", account)
	}
	f.call(replica+1, 0, "tollgate_receipt="+receipt+",status=503")
}

func TestARefundOnAnotherReplicaLeavesTheBillAsItWas(t *testing.T) {
	t.Parallel()
	plans := slices.Repeat([]plan{prepaidPlan, cappedPlan}, 10)
	f, _ := startOnRedis(t, paidRules)
	f.addPlans(plans...)
	f.addReplicas(1)

	// Each replica admits half of each plan's accounts, so some refunds are booked before their costs.
	inParallel(len(plans), func(account int) {
		if replica := account / 2; plans[account] == prepaidPlan {
			f.fail(replica, account, 100)
		} else {
			f.fail(replica, account, 60)
			f.spend(replica, account, 100)
		}
	})
	f.WaitUntilBooked()
	for account, p := range plans {
		f.expectBill(account, p, p.size)
	}

	inParallel(len(plans), func(account int) {
		p := plans[account]
		f.spend(0, account, uint32(p.allowance()-p.size))
		if rig.Admitted(f.ask(1, account, 1)) {
			t.Errorf("%+v: account %d was admitted beyond its plan", p, account)
		}
	})
	f.WaitUntilBooked()
	for account, p := range plans {
		f.expectBill(account, p, p.allowance())
	}
}

func TestChargesThatAClusterUndoesAreNotBilled(t *testing.T) {
	t.Parallel()
	// An address has room for one such cost, and no step is a multiple of it.
	const cost = 3
	business := plan{tier: "business", scope: "default", size: 100, grant: 33, maxOverage: 50}
	databaseURL := rig.SharedPostgres(t).NewDatabase(t)
	f := startFleet(t, paidRules, "--redis-url", rig.StartCluster(t).URL(), "--redis-mode", "cluster", "--database-url", databaseURL)
	f.addPlans(business)
	f.addReplicas(2)

	// Each address calls every replica once, so no replica remembers a refusal of it.
	var admitted atomic.Int64
	nextAddress := 0
	callFromAddresses := func(addresses int) {
		inParallel(addresses*len(f.replicas), func(n int) {
			address := fmt.Sprint("address=", nextAddress+n/len(f.replicas))
			if rig.Admitted(f.call(n, cost, keyDescriptor(0), address)) {
				admitted.Add(cost)
			}
		})
		nextAddress += addresses
	}
	// The first two stop just short of a step, so that the undone charges reach into it.
	for _, target := range []int64{99, 132, business.allowance()} {
		rig.Eventually(t, fmt.Sprint(target, " are admitted"), func() bool {
			callFromAddresses(int(target-admitted.Load()) / cost)
			return admitted.Load() >= target
		})
		f.WaitUntilBooked()
		f.expectBill(0, business, target)
	}
	callFromAddresses(20)
	if admitted.Load() != business.allowance() {
		t.Errorf("%d was admitted, want %d", admitted.Load(), business.allowance())
	}

	conn, err := pgx.Connect(t.Context(), databaseURL)
	rig.Must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	var undone int64
	rig.Must(t, conn.QueryRow(t.Context(), "SELECT included_returned + credit_returned + overage_returned FROM tollgate_ledger_quotas").Scan(&undone))
	if undone == 0 {
		t.Error("no charge was undone")
	}
	t.Logf("charges of %d were undone", undone)
}
