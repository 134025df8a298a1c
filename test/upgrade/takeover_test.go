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
func startWithFixture(t *testing.T) (*rig.Redis, []string) {
	t.Helper()
	redis := rig.StartRedis(t)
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
	g.Stop()
	rig.NewTollgate(t, args...).ExpectNoStart("have moved to a database", "set --database-url")
}

func TestAJournalNeverGoesIntoASecondDatabase(t *testing.T) {
	t.Parallel()
	_, args := startWithFixture(t)
	rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...).Stop()

	second := rig.SQLiteURL(t)
	rig.NewTollgate(t, withDatabase(args, second)...).ExpectNoStart("have moved to another database", journalKey)

	// A database with accounts of its own may use the Redis, and gets none of the journal's.
	addAccountTo(t, second)
	if g := rig.StartTollgate(t, withDatabase(args, second)...); hasFixturesAccounts(g) {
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

func TestTheDocumentedACLAllowsTheTakeover(t *testing.T) {
	t.Parallel()
	redis, args := startWithFixture(t)
	redis.Do(strings.Fields(strings.ReplaceAll(rig.Examples(t, "redis.md", "Users and passwords")[0], "\\\n", ""))...)
	args = append(args, "--redis-url", "redis://tollgate:PASSWORD@"+redis.Addr)
	g := rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...)
	if denied := redis.Do("ACL", "LOG"); denied != "[]" || !hasFixturesAccounts(g) {
		t.Errorf("the ACL lacks something: %s\n%s", denied, g.Log())
	}
}
