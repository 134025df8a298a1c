package ledger_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// stopWithoutDatabase has a replica serve 800 requests while its database is down, and stops it.
func stopWithoutDatabase(t *testing.T, beforeStop func(*fleet), args ...string) (_ *fleet, _ *rig.Postgres, exitStatus int) {
	postgres := rig.StartPostgres(t)
	f := startFleet(t, paidRules, append(args, "--database-url", postgres.NewDatabase(t))...)
	f.addPlans(plan{tier: "prepaid", scope: "default", grant: 800})
	postgres.Kill()
	inParallel(800, func(int) { f.spend(0, 0, 1) })
	beforeStop(f)
	return f, postgres, f.Stop()
}

// expectAllBooked checks that the 800 requests are billed once, and that their credit stays spent.
func (f *fleet) expectAllBooked() {
	f.t.Helper()
	if rig.Admitted(f.ask(0, 0, 1)) {
		f.t.Error("credit that was spent before the stop was handed out again")
	}
	f.WaitUntilBooked()
	if row := f.rowOf(0, "default"); row.Requests != 800 || row.FromCredit != 800 {
		f.t.Errorf("the ledger has %+v", row)
	}
	f.VerifyLedger()
}

func TestAnotherReplicaBooksWhatOneLeftInRedisAtItsStop(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	f, postgres, status := stopWithoutDatabase(t, func(*fleet) {}, "--redis-url", redis.URL())
	if status != 0 {
		t.Fatalf("the exit status is %d", status)
	}
	postgres.Restart()
	f.addReplicas(2)
	f.Tollgate, f.replicas, f.callers = f.replicas[1], f.replicas[1:], f.callers[1:]
	f.expectAllBooked()
	if left := redis.Do("KEYS", "*spool*"); strings.Contains(left, "spool") {
		t.Errorf("Redis still has %s", left)
	}
}

func TestAReplicaBooksWhatItLeftOnItsDiskWhenRedisWasDownToo(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	f, postgres, status := stopWithoutDatabase(t, func(*fleet) { redis.Kill() }, "--redis-url", redis.URL())
	if status != 0 {
		t.Fatalf("the exit status is %d", status)
	}
	postgres.Restart()
	redis.Start()
	f.Start()
	f.WaitUntilReady()
	f.expectAllBooked()
}

func TestAStopThatLosesUsageSaysSo(t *testing.T) {
	t.Parallel()
	blockFolder := func(f *fleet) { rig.Must(t, os.WriteFile(filepath.Join(f.StateDir, "spool"), nil, 0o600)) }
	f, postgres, status := stopWithoutDatabase(t, blockFolder)
	if status != 1 || !strings.Contains(f.Log(), "usage are missing from the ledger") {
		t.Errorf("the exit status is %d, after\n%s", status, f.Log())
	}
	// What the ledger has must still add up.
	postgres.Restart()
	f.Start()
}
