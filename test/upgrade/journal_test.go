package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// journalKey is the list in which format 1 kept the accounts.
const journalKey = "tg1:{accounts}:journal"

// startWithFixture starts a Redis with the fixture in it, and returns the flags of a replica on it.
func startWithFixture(t *testing.T, redisFlags ...string) (*rig.Redis, []string) {
	t.Helper()
	redis := rig.StartRedis(t, redisFlags...)
	readFixture(t).load(t, redis.Client, "")
	return redis, []string{"--rules", rig.Root("test", "upgrade", rulesPath), "--redis-url", redis.URL()}
}

func withDatabase(args []string, url string) []string {
	return slices.Concat(args, []string{"--database-url", url})
}

// hasFixturesAccounts looks for a change that is in the fixture's journal, and not in the rules.
func hasFixturesAccounts(g *rig.Tollgate) bool {
	return strings.Contains(g.Admin("GET", "/domains/api/accounts/billing-day", "").Body, `"billing_day":15`)
}

func TestAReplicaWithNoDatabaseGivesTheUpgradeStep(t *testing.T) {
	t.Parallel()
	redis, args := startWithFixture(t)
	journal := redis.Do("LRANGE", journalKey, "0", "-1")
	rig.NewTollgate(t, args...).ExpectNoStart("the accounts of an earlier release", "set --database-url", "imported at the next start")
	if redis.Do("LRANGE", journalKey, "0", "-1") != journal {
		t.Error("the journal was changed")
	}

	g := rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...)
	if !hasFixturesAccounts(g) {
		t.Errorf("the step did not bring the accounts:\n%s", g.Log())
	}
	if redis.Do("LRANGE", journalKey+".imported", "0", "-1") != journal {
		t.Error("the journal was not kept")
	}
}

func TestAJournalNeverGoesIntoASecondDatabase(t *testing.T) {
	t.Parallel()
	_, args := startWithFixture(t)
	rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...).Stop()

	if g := rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...); hasFixturesAccounts(g) {
		t.Error("the second database has the journal's accounts")
	}
}

func TestAJournalIsNotMergedIntoAnotherDeploymentsDatabase(t *testing.T) {
	t.Parallel()
	redis, args := startWithFixture(t)
	head := redis.Do("LINDEX", journalKey, "0")
	staging := rig.SQLiteURL(t)
	addAccountTo(t, staging)
	rig.NewTollgate(t, withDatabase(args, staging)...).ExpectNoStart("the database already has others")
	if got := redis.Do("LINDEX", journalKey, "0"); got != head {
		t.Errorf("the journal's head is now %q", got)
	}
}

// addAccountTo gives a database an account, through a replica that has no Redis.
func addAccountTo(t *testing.T, database string) {
	t.Helper()
	g := rig.StartTollgate(t, "--database-url", database)
	defer g.Stop()
	if response := g.Admin("PUT", "/domains/api/accounts/staging", `{"tier": "free"}`); response.Status != 200 {
		t.Fatalf("got %+v", response)
	}
}

func TestTheDocumentedACLAllowsTheUpgrade(t *testing.T) {
	t.Parallel()
	redis, args := startWithFixture(t)
	redis.Do(strings.Fields(strings.ReplaceAll(rig.Examples(t, "redis.md", "Users and passwords")[0], "\\\n", ""))...)
	args = append(args, "--redis-url", "redis://tollgate:PASSWORD@"+redis.Addr)
	g := rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...)
	if denied := redis.Do("ACL", "LOG"); denied != "[]" || !hasFixturesAccounts(g) {
		t.Errorf("the ACL lacks something: %s\n%s", denied, g.Log())
	}
}

// startWhileRedisIsDown starts a replica on a Redis that has the fixture and is down.
func startWhileRedisIsDown(t *testing.T, flags ...string) (*rig.Redis, *rig.Tollgate) {
	t.Helper()
	redis, args := startWithFixture(t, "--appendonly", "yes", "--appendfsync", "always")
	redis.Stop()
	return redis, rig.StartTollgate(t, append(args, flags...)...)
}

func TestAJournalIsImportedWhenRedisIsBack(t *testing.T) {
	t.Parallel()
	redis, g := startWhileRedisIsDown(t, "--database-url", rig.SQLiteURL(t))
	g.MustAdmin("PUT", "/domains/api/accounts/meanwhile", `{"tier": "plan"}`)
	if got := g.Metric(pendingMetric); got != 1 {
		t.Errorf("%s is %v before the move", pendingMetric, got)
	}

	redis.Start()
	rig.Eventually(t, "the usage has moved", func() bool { return g.Metric(pendingMetric) == 0 })
	g.MustAdmin("GET", "/domains/api/accounts/meanwhile", "")
	if !hasFixturesAccounts(g) || !strings.Contains(g.Log(), "the database was changed before") {
		t.Errorf("the accounts are missing, or the warning is:\n%s", g.Log())
	}
}

func TestAReplicaWithNoDatabaseStopsWhenRedisIsBackWithAJournal(t *testing.T) {
	t.Parallel()
	redis, g := startWhileRedisIsDown(t)
	redis.Start()
	g.WaitForLog("which now need a database")
	if code := g.WaitForExit(); code == 0 {
		t.Errorf("it ended with no error:\n%s", g.Log())
	}
}

const pendingMetric = "tollgate_redis_format1"

func TestALaterStartDoesNotScan(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"a database": {"--database-url", rig.SQLiteURL(t)}, "no database": nil} {
		t.Run(name, func(t *testing.T) {
			redis, args := startWithFixture(t)
			redis.Do("DEL", journalKey)
			scans := func() bool {
				redis.Do("CONFIG", "RESETSTAT")
				g := rig.StartTollgate(t, append(args, flags...)...)
				defer g.Stop()
				if got := g.Metric(pendingMetric); got != 0 {
					t.Errorf("%s is %v on a replica that is ready", pendingMetric, got)
				}
				return strings.Contains(redis.Do("INFO", "commandstats"), "cmdstat_scan")
			}
			if first, second := scans(), scans(); !first || second {
				t.Errorf("the first start scanned: %v, and the second: %v", first, second)
			}
		})
	}
}
