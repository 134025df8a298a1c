package ledger_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/ledger"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestARequestWhoseCallerHasLeftIsNotBilled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.useRules(strings.Replace(rulesText, "  default: {refund_on: [5xx]}\n", "", 1)) // so no request has a receipt
	f.addAccount("acme", "free", 1)
	f.addAccount("vast", "open", 1)
	f.spend("acme", 3)

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f.store.onCall = leave
	for _, account := range []string{"acme", "vast"} {
		descriptor := descriptors.Descriptor{Entries: []descriptors.Entry{{Key: "default", Value: keyOf(account)}}, Cost: 5, HasCost: true}
		request := &descriptors.Request{Domain: "api", Descriptors: []descriptors.Descriptor{descriptor}}
		if err := f.next().engine.Decide(ctx, request, new(engine.Decision)); err == nil {
			t.Errorf("%s got an answer", account)
		}
	}
	f.settle()
	f.expectRows(current, "acme default 01-01..02-01 1/0 3=3+0+0")
	f.expectRemaining("acme", 47)
}

func TestARefundOnALateReplicaIsNoLoss(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	f.spend("acme", 30)
	receipt := f.call("acme", "default", 10).Receipt
	f.settle()

	checker := f.replicas[0]
	f.replicas = f.replicas[1:]
	f.report(receipt, 500, 0)
	rig.Must(t, checker.ledger.Restore(t.Context()))
	f.expectRemaining("acme", 20)
}

func TestAResetStaysMadeWhenTheStoreIsRolledBackPastIt(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "free", 1)
		f.spend("acme", 45)
		snapshot := f.store.Memory
		f.emptyStore()
		f.setUsage("acme", 0)
		f.spend("acme", 3)

		f.store.Memory = snapshot
		f.restore()
		f.clock.Advance(time.Minute)
		f.restore()
		f.expectRemaining("acme", 47)
	})
}

func TestAnOpenReserveIsNoLostReset(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.loadRules(rig.Edit(t, rulesText, "default: {refund_on: [5xx]}", "default: {cost: reported, reserve: 20}"))
	f.addAccount("acme", "free", 1)
	f.setUsage("acme", 0)
	f.spend("acme", 0)
	f.restore()
	f.clock.Advance(time.Minute)
	f.restore()
	f.expectRemaining("acme", 30)
}

func TestCostsOnTheirWayAreNoLostReset(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	f.setUsage("acme", 0)
	checker := f.replicas[0].ledger
	for range 3 {
		f.spend("acme", 5)
		rig.Must(t, checker.Restore(t.Context()))
		f.clock.Advance(time.Minute)
		f.settle()
	}
	f.expectRemaining("acme", 35)
	if restored := checker.Status().Restored; restored != 0 {
		t.Errorf("%d quotas were restored", restored)
	}
}

func TestAPeriodWaitsForAReplicaThatHasJustStarted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-31"))
	f.addAccount("acme", "free", 1)
	older, started := f.replicas, f.newReplica(func(*ledger.Options) {})
	started.ledger.Join(t.Context())
	f.replicas = []*replica{started}
	f.spend("acme", 7)

	f.clock.Set(date("2028-02-01").Add(time.Second))
	f.replicas = older
	f.settle()
	f.replicas = append(f.replicas, started)
	f.settle()
	f.expectRows(allPeriods, "acme default 01-01..02-01 1/0 7=7+0+0 closed")
}

func (f *fleet) useRules(text string) {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(f, err)
	f.rules = rules
}

// lastOfMany is the account that a walk through those of newFleetOfMany reaches last.
const lastOfMany = "a1199"

// newFleetOfMany returns a fleet whose store has just lost the 10 that each of 1,200 accounts has
// used, and a replica that has served none of them.
func newFleetOfMany(t *testing.T) (*fleet, *replica) {
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	var names []string
	var keys strings.Builder
	for n := range 1200 {
		names = append(names, fmt.Sprintf("a%04d", n))
		fmt.Fprintf(&keys, "  - {key: %s, account: %s, tier: free}\n", keyOf(names[n]), names[n])
	}
	f.useRules(rulesText + "api_keys:\n" + keys.String())
	checker := f.replicas[0]
	f.replicas = f.replicas[1:]
	for _, name := range names {
		f.spend(name, 10)
	}
	f.settle()
	f.emptyStore()
	return f, checker
}

func TestWhatARaiseLeftOutIsPutBackOnceItIsBooked(t *testing.T) {
	t.Parallel()
	f, checker := newFleetOfMany(t)
	f.spend(lastOfMany, 1)
	rig.Must(t, checker.ledger.Restore(t.Context()))
	f.expectRemaining(lastOfMany, 40)
	f.settle()
	rig.Must(t, checker.ledger.Restore(t.Context()))
	f.expectRemaining(lastOfMany, 39)
}

func TestQuotasComeBackFromAStoreThatFailsInEverySweep(t *testing.T) {
	t.Parallel()
	f, checker := newFleetOfMany(t)
	// In each tick, the store answers the sample and one page of the sweep, and then fails a call at all its attempts.
	const ticks, answered, attempts = 3, 4, 3
	for range ticks {
		calls := 0
		f.store.onCall = func() {
			calls++
			f.store.down = answered < calls && calls <= answered+attempts
		}
		_ = checker.ledger.Restore(t.Context())
	}
	f.store.onCall, f.store.down = nil, false
	if restored := checker.ledger.Status().Restored; restored < 1000 {
		t.Errorf("%d quotas were restored, want those of at least two pages", restored)
	}
	rig.Must(t, checker.ledger.Restore(t.Context()))
	f.expectRemaining(lastOfMany, 40)
}
