package ledger_test

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestReplicasWithNoRedisShareADatabaseQuietly(t *testing.T) {
	t.Parallel()
	plans := []plan{prepaidPlan, cappedPlan}
	f := startFleet(t, paidRules, "--database-url", rig.SharedPostgres(t).NewDatabase(t))
	f.addPlans(plans...)
	f.addReplicas(1)
	var logsAtStart []string
	for _, replica := range f.replicas {
		logsAtStart = append(logsAtStart, replica.Log())
	}

	// Each replica counts by itself, and so may admit the whole plan before it reads the other's usage.
	for account, admitted := range f.flood(len(plans)) {
		if admitted < plans[account].allowance() {
			t.Errorf("%+v: only %d were admitted", plans[account], admitted)
		}
		t.Logf("%s admitted %d of %d", plans[account].tier, admitted, plans[account].allowance())
		f.expectBoundedBill(account, plans[account], admitted)
	}
	if admitted := f.flood(len(plans)); admitted[0]+admitted[1] > 0 {
		t.Errorf("%v more were admitted", admitted)
	}
	for i, replica := range f.replicas {
		if log := strings.TrimPrefix(replica.Log(), logsAtStart[i]); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
			t.Errorf("a replica has logged:\n%s", log)
		}
	}
}
