package ledger_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAJumpOfTheDatabasesClockClosesAndPrunesNothing(t *testing.T) {
	t.Parallel()
	url := rig.SharedPostgres(t).NewDatabase(t)
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	// The replicas' search path has this function before PostgreSQL's own.
	setAhead := func(days int) {
		_, err := conn.Exec(t.Context(), fmt.Sprintf(`CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz
			LANGUAGE sql AS $$ SELECT pg_catalog.clock_timestamp() + interval '%d days' $$`, days))
		rig.Must(t, err)
	}
	setAhead(0)
	_, err = conn.Exec(t.Context(), "ALTER DATABASE "+conn.Config().Database+" SET search_path = public, pg_catalog")
	rig.Must(t, err)

	f := startFleet(t, paidRules, "--redis-url", rig.StartRedis(t).URL(), "--database-url", url)
	f.addPlans(cappedPlan)
	f.spend(0, 0, 10)
	f.WaitUntilBooked()

	for _, days := range []int{40, 3 * 365} {
		setAhead(days)
		f.waitForAll("tollgate_clock_off", 1)
		f.addReplicas(1)
		f.spend(len(f.replicas)-1, 0, 10)
		f.spend(0, 0, 10)
		f.WaitUntilBooked()
		setAhead(0)
		f.waitForAll("tollgate_clock_off", 0)
	}
	f.WaitForLog("a clock is off")

	_, periods := f.Ledger("by=period&to=2100-01-01")
	if len(periods) != 1 || periods[0].Cost != 50 || periods[0].Closed {
		t.Errorf("the periods are %+v", periods)
	}
	f.VerifyLedger()
}
