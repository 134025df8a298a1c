package accounts_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAReplicaThatHasNotLoadedCallsNoKeyUnknown(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newReplica(t, e.newDatabase(t)).sync()
		r.expect(map[string]string{"secret": "unavailable", "listed-key": "unavailable"})
		r.expectChangesFail("this replica has not loaded")
		r.Live.Serve()
		r.expect(map[string]string{"secret": "unknown_key", "listed-key": "listed/4"})
	})
}

func TestARunningReplicaFollowsByItself(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		follower := r.another()
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { follower.Run(ctx) })
		defer running.Wait()
		defer stop()
		r.put("acme", `{"tier": "pro"}`)
		rig.Eventually(t, "the follower has the account", func() bool {
			_, err := follower.Accounts.Get("api", "acme")
			return err == nil
		})
	})
}

// rowsOfLatestChange counts the records that the latest change wrote.
func (r *replica) rowsOfLatestChange() (rows int) {
	r.t.Helper()
	for _, table := range []string{"tollgate_tiers", "tollgate_accounts", "tollgate_keys", "tollgate_ranges"} {
		rows += r.count(table + " WHERE change_id = (SELECT id FROM tollgate_changes ORDER BY version DESC LIMIT 1)")
	}
	return rows
}

func TestAChangeWritesAndReadsOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		const existing, added = 1500, 600
		r := start(t, e.newDatabase(t))
		r.importCSV(rig.NumberedAccounts("pro", existing))
		follower := r.another()
		// The feed is not told of this, so a replica sees it only if it reads an old row again.
		r.exec("UPDATE tollgate_accounts SET suspended = TRUE")

		entries := r.trail("").Total
		r.importCSV(rig.NumberedAccounts("pro", existing+added))
		if rows, newEntries := r.rowsOfLatestChange(), r.trail("").Total-entries; rows != 2*added || newEntries != added+1 {
			t.Errorf("%d more accounts took %d rows and %d audit entries", added, rows, newEntries)
		}
		r.revoke(rig.NumberedKey(0))
		if rows := r.rowsOfLatestChange(); rows != 1 {
			t.Errorf("a revocation took %d rows", rows)
		}
		for _, each := range []*replica{r, follower} {
			each.sync().expect(map[string]string{rig.NumberedKey(0): "unknown_key", rig.NumberedKey(existing): "customer-1500/7"})
			if reread := strings.Count(strings.Join(each.copied(), ""), "suspended"); reread != 0 {
				t.Errorf("%d old rows were read again", reread)
			}
		}
	})
}

// addChanges fills an empty database as 9,900 changes of one account each would.
func (r *replica) addChanges() {
	r.t.Helper()
	r.exec(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9900)
		INSERT INTO tollgate_changes (version, id, at_micros) SELECT n, n, n FROM numbers`,
		`INSERT INTO tollgate_accounts (domain, id, tier, tier_until, next_tier, billing_day, former_period_end,
			suspended, limits, overage_caps, created_at, updated_at_micros, change_id)
		SELECT 'api', 'customer-' || id, 'pro', 0, '', 0, 0, FALSE, '', '', 1, id, id FROM tollgate_changes`)
}

func TestAReplicaThatIsThousandsOfChangesBehindCatchesUp(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.addChanges()
		r.sync().expectCopyOfTables()
	})
}

func TestThousandsOfChangesAreReadInFewRoundTrips(t *testing.T) {
	t.Parallel()
	addr, roundTrips := countRoundTrips(t, rig.SharedPostgres(t).Addr)
	behind := start(t, store{url: postgres(t)}.via(t, addr))
	behind.addChanges()

	// With the database 20 ms away, 100 round trips take two seconds.
	roundTrips.Store(0)
	fresh := behind.another()
	toStart := roundTrips.Swap(0)
	behind.sync()
	if toCatchUp := roundTrips.Load(); toStart == 0 || toStart > 25 || toCatchUp > 100 {
		t.Errorf("it takes %d round trips to start, and %d to catch up", toStart, toCatchUp)
	}
	fresh.mustAccount("customer-9900")
	behind.mustAccount("customer-9900")
}

// saveTables copies the tables, and returns a function that puts the copies back, as restoring a dump does.
func (r *replica) saveTables() (putBack func()) {
	tables := []string{"tollgate_changes", "tollgate_tiers", "tollgate_accounts", "tollgate_keys", "tollgate_ranges", "tollgate_tokens", "tollgate_audit"}
	for _, table := range tables {
		r.exec("CREATE TABLE saved_" + table + " AS SELECT * FROM " + table)
	}
	return func() {
		for _, table := range tables {
			r.exec("DELETE FROM "+table, "INSERT INTO "+table+" SELECT * FROM saved_"+table)
		}
	}
}

func TestADatabaseThatIsRestoredToAnEarlierStateIsFollowed(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		r.addKey("acme", "kept")
		putBack := r.saveTables()
		// The restored database ends before, at and after the version that the replica had.
		for changesSince := range 4 {
			r.addKey("acme", "lost")
			r.put("acme", `{"tier": "pro"}`)
			putBack()
			other := r.another()
			for i := range changesSince {
				other.addKey("acme", fmt.Sprint("newer-", i))
			}
			r.log.Reset()
			r.sync().expect(map[string]string{"kept": "acme/4", "lost": "unknown_key"})
			r.expectCopyOfTables()
			if !strings.Contains(r.log.String(), `level=ERROR msg="the database has lost changes`) {
				t.Errorf("after %d changes the log is %q", changesSince, &r.log)
			}
		}
	})
}

func TestAnotherDatabaseAtTheSameAddressIsNotFollowed(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		empty := r.saveTables()
		r.put("acme", `{"tier": "free"}`)
		r.addKey("acme", "ours")
		empty()
		r.exec("UPDATE tollgate_database SET id = 'staging'")
		staging := r.another()
		staging.importCSV("account,tier,key\ntester,pro," + keyA)
		before := staging.contents()

		err := r.Live.Sync(t.Context())
		if err == nil || !strings.Contains(err.Error(), "another database") || r.Live.Following() {
			t.Errorf("got %v", err)
		}
		r.expectChangesFail(notMade)
		r.expect(map[string]string{"ours": "acme/4", keyA: "unknown_key"})
		expectSameLines(t, "the other database", staging.contents(), before)
	})
}
