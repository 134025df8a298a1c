package accounts_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// failovers is three replicas, whose database's one address is moved from server to server.
type failovers struct {
	t       *testing.T
	fleet   []*rig.Tollgate
	address *rig.Proxy
	// url leads to the database through that address, with no PgBouncer.
	url string
	// busy is the key of the load. admitted counts its calls.
	busy     key
	admitted atomic.Int64
	// revoked has the keys that every replica has refused. The load tries them too.
	revoked sync.Map
	// customers counts those that the writers have begun.
	customers int64
}

func TestAFleetUnderLoadOutlivesFailovers(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"direct", "pgbouncer"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			first := rig.StartPostgres(t)
			second := first.StartStandby()
			f := &failovers{t: t, address: rig.StartProxy(t, first.Addr)}
			f.url = rig.Via(t, first.NewDatabase(t), f.address.Addr)
			url := f.url
			if way == "pgbouncer" {
				url = rig.Via(t, url, rig.StartPgBouncerVia(t, first, f.address.Addr).Addr)
			}
			// On a busy machine, the usual timeout would take a slow Redis for one that is down.
			f.fleet = rig.StartTogether(t, 3, rules(t), "--redis-url", rig.StartRedis(t).URL(), "--database-url", url, "--store-timeout", "20s")
			f.busy = f.newKey("busy", "bulk")

			f.leadToTheStandby(first, second)
			f.failOverSynchronously(first, second)
			f.failOverAsynchronously(second.Postgres, second.StartStandby())
		})
	}
}

// leadToTheStandby has the address lead to a standby that lacks a revocation, until every replica has noticed.
func (f *failovers) leadToTheStandby(primary *rig.Postgres, standby *rig.Standby) {
	w, stop := f.startWork()
	f.revokeBehind(standby, "before-the-detour")
	f.address.SetTarget(standby.Addr)
	f.address.CloseConnections()
	for _, g := range f.fleet {
		rig.Eventually(f.t, "the status names the standby", func() bool { return strings.Contains(readDatabaseStatus(f.t, g).Error, "standby") })
		wantOutageShown(f.t, g)
	}
	f.moveTo(primary, "the detour to the standby")
	w.awaitProgress(f.fleet...)
	stop()
	for _, g := range f.fleet {
		wantNotInLog(f.t, g, "has lost changes")
	}
	f.wantNothingLost(w)
	standby.CatchUp()
}

// failOverSynchronously kills the primary while commits wait for the standby.
func (f *failovers) failOverSynchronously(primary *rig.Postgres, standby *rig.Standby) {
	standby.MakeSynchronous()
	w, stop := f.startWork()
	standby.Disconnect()
	rig.Eventually(f.t, "a commit waits for the standby", func() bool {
		return primary.AsAdmin("", "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "t"
	})
	primary.Kill()
	standby.Promote()
	f.moveTo(standby.Postgres, "the synchronous failover")
	w.awaitProgress(f.fleet...)
	stop()
	f.wantNothingLost(w)
}

// failOverAsynchronously kills the primary when the standby lacks many confirmed changes.
func (f *failovers) failOverAsynchronously(primary *rig.Postgres, standby *rig.Standby) {
	t := f.t
	w, stop := f.startWork()
	w.mayLose.Store(true)
	leaked := f.revokeBehind(standby, "before-the-failover")
	w.awaitProgress(f.fleet...)
	f.fleet[0].WaitUntilBooked()
	primary.Kill()
	standby.Promote()
	f.moveTo(standby.Postgres, "the asynchronous failover")
	w.awaitProgress(f.fleet...)
	stop()

	db := openSQL(t, f.url)
	for _, made := range w.confirmed {
		shutsOut := strings.HasPrefix(made.audit, "key.revoke") || strings.HasPrefix(made.audit, "range.put")
		if shutsOut && len(selectTexts(t, db, "SELECT 1 FROM "+made.effect)) == 0 {
			t.Errorf("%s %s was confirmed, and was not made again", made.method, made.path)
		}
	}
	actors := selectTexts(t, db, "SELECT actor FROM tollgate_audit WHERE action = 'key.revoke' AND subject = 'before-the-failover'")
	if !slices.Equal(actors, []string{"system"}) {
		t.Errorf("the trail has the lost revocation by %q", actors)
	}
	for _, g := range append(f.fleet, rig.StartTollgate(t, f.fleet[0].Args...)) {
		wantStanding(t, g, leaked, "unknown_key")
		wantAgreement(t, db, g, int(w.customers.Load()))
	}
	// The ledger has lost what it booked after the standby fell behind.
	if booked, admitted := f.booked(), f.admitted.Load(); booked >= admitted {
		t.Errorf("%d requests are booked, of %d", booked, admitted)
	}
	f.fleet[0].VerifyLedger()
}

func (f *failovers) newKey(account, tier string) key {
	k := newKey(f.t, f.fleet[0], account, tier)
	for _, g := range f.fleet {
		awaitStanding(f.t, g, k, tier)
	}
	return k
}

// revokeBehind disconnects a standby, and revokes a key that it has.
func (f *failovers) revokeBehind(standby *rig.Standby, account string) key {
	k := f.newKey(account, "bulk")
	standby.CatchUp()
	standby.Disconnect()
	admin(f.t, f.fleet[1], "DELETE", "/keys/"+k.ID, "")
	for _, g := range f.fleet {
		awaitStanding(f.t, g, k, "unknown_key")
	}
	f.revoked.Store(k, nil)
	return k
}

// moveTo has the address lead to a primary, and logs how long it takes until every replica has taken a change.
func (f *failovers) moveTo(primary *rig.Postgres, event string) {
	f.address.SetTarget(primary.Addr)
	moved := time.Now()
	for i, g := range f.fleet {
		rig.Eventually(f.t, "a replica takes a change", func() bool {
			return g.Admin("PUT", fmt.Sprintf("/domains/api/accounts/probe-%d-%d", moved.UnixNano(), i), `{"tier": "free"}`).Status == 200
		})
	}
	f.t.Logf("after %s, every replica took changes within %v", event, time.Since(moved).Round(time.Millisecond))
}

// startWork starts writers and a load on each replica, and waits until they are under way.
func (f *failovers) startWork() (_ *writers, stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	for _, g := range f.fleet {
		caller := rig.Dial(f.t, g.GRPCAddr)
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				f.callWithEachKey(caller)
			}
		})
	}
	w := startWritersAfter(f.t, f.fleet, f.customers)
	stop = func() {
		w.stop()
		cancel()
		running.Wait()
		f.customers = w.customers.Load()
	}
	f.t.Cleanup(stop)
	w.awaitProgress(f.fleet...)
	return w, stop
}

func (f *failovers) callWithEachKey(caller *rig.Caller) {
	isAdmitted := func(k key) bool {
		response, err := caller.ShouldRateLimit(context.Background(), rig.Request("api", "api_key="+k.Key), grpc.WaitForReady(true))
		if err != nil {
			f.t.Errorf("a call failed: %v", err)
		}
		return rig.Admitted(response)
	}
	if isAdmitted(f.busy) {
		f.admitted.Add(1)
	} else {
		f.t.Error("the busy key was refused")
	}
	for k := range f.revoked.Range {
		if isAdmitted(k.(key)) {
			f.t.Error("a revoked key was admitted")
		}
	}
}

// booked returns the cost of the load in the ledger, once that has caught up.
func (f *failovers) booked() (cost int64) {
	f.fleet[0].WaitUntilBooked()
	for _, period := range []string{"previous", "current"} {
		_, rows := f.fleet[0].Ledger("account=busy&period=" + period)
		for _, row := range rows {
			cost += row.Cost
		}
	}
	return cost
}

// wantNothingLost checks that the database has every confirmed change and all usage, once.
func (f *failovers) wantNothingLost(w *writers) {
	f.t.Helper()
	db := openSQL(f.t, f.url)
	wantWritesStored(f.t, db, w)
	for _, g := range f.fleet {
		wantAgreement(f.t, db, g, int(w.customers.Load()))
	}
	if booked, admitted := f.booked(), f.admitted.Load(); booked != admitted {
		f.t.Errorf("%d requests are booked, of %d", booked, admitted)
	}
	f.fleet[0].VerifyLedger()
}
