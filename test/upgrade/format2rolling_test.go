//go:build upgrade

package upgrade

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// paidTraffic is a customer's requests to the replicas that are in service. Each costs 1, and must be admitted.
type paidTraffic struct {
	customer
	admitted atomic.Int64
	stops    map[*rig.Tollgate]func()
}

// add puts a replica in service, and waits until it has served for a while.
func (l *paidTraffic) add(g *rig.Tollgate) {
	l.t.Helper()
	const calls = 100
	caller := rig.Dial(l.t, g.GRPCAddr)
	var made atomic.Int64
	l.stops[g] = repeat(l.t, func() bool {
		response, err := caller.ShouldRateLimit(context.Background(), rig.Request(domain, l.descriptor()))
		if err != nil || rig.Degraded(response) || !rig.Admitted(response) {
			l.t.Errorf("got %v, %v from:\n%s", response, err, g.Log())
			made.Store(calls)
			return false
		}
		l.admitted.Add(1)
		made.Add(1)
		return true
	})
	rig.Eventually(l.t, "the replica has served", func() bool { return made.Load() >= calls })
}

func (l *paidTraffic) retire(g *rig.Tollgate) {
	l.stops[g]()
	g.Stop()
}

func TestAFleetOfFormat2IsReplacedOneAtATime(t *testing.T) {
	t.Parallel()
	const granted = 50_000
	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			_, args := planArgs(t)
			args = withDatabase(args, newDatabase(t))
			first := rig.StartRelease(t, format2Commit, args...)
			c, leaked := newCustomer(t, first, "acme"), newCustomer(t, first, "leaked")
			c.grant(first, "default", granted)
			second := rig.StartRelease(t, format2Commit, args...)
			load := &paidTraffic{customer: c, stops: map[*rig.Tollgate]func(){}}
			load.add(first)
			load.add(second)

			third := rig.StartTollgate(t, args...)
			load.add(third)
			callAdmin(t, third, "DELETE", "/keys/"+leaked.ID, "")
			caller := rig.Dial(t, first.GRPCAddr)
			rig.Eventually(t, "an old replica learns of the revocation", func() bool { return answer(caller, leaked.descriptor()) == "unknown_key" })
			second.WaitUntilReady()
			load.retire(first)
			fourth := rig.StartTollgate(t, args...)
			load.add(fourth)
			load.retire(second)
			load.retire(third)
			load.stops[fourth]()

			served := load.admitted.Load()
			c.expectBills(fourth, bill{100, served - 100, 0})
			left := granted + 100 - served
			c.expectBalance(fourth, "default", left)
			c.expectRoom(fourth, uint32(left)+40)
		})
	}
}

func TestCreditThatBothReleasesSpentBecomesDebt(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c := newCustomer(t, old, "acme")
	callAdmin(t, old, "PUT", "/accounts/acme", `{"overage_caps": {"monthly": 0}}`)
	c.grant(old, "default", 50)
	c.spend(old, 100)

	g := rig.StartTollgate(t, args...)
	c.spend(g, 50)
	g.WaitUntilBooked()
	c.spend(old, 30)
	old.Stop()

	c.expectBills(g, bill{100, 80, 0})
	c.expectBalance(g, "default", -30)
	c.expectRoom(g, 0)
	c.grant(g, "default", 100)
	c.expectRoom(g, 70)
}

func TestAnOldReplicaIgnoresANewReceipt(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c := newCustomer(t, old, "acme")
	g := rig.StartTollgate(t, args...)

	receipt := c.openStream(g)
	c.endStream(old, receipt, 350)
	old.Stop()
	c.expectBills(g, bill{})
	c.endStream(g, receipt, 350)
	c.expectBills(g, bill{350, 0, 0})
}
