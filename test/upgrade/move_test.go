//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// listedCustomer is the account that [planRules] list.
func listedCustomer(t *testing.T) customer {
	return customer{t, "listed", issuedKey{Key: "key-listed"}}
}

func TestUsageMovesWithNoDatabase(t *testing.T) {
	t.Parallel()
	redis, args := planArgs(t)
	old, c := rig.StartRelease(t, format2Commit, args...), listedCustomer(t)
	c.spend(old, 130)
	c.open(old, "trial=yes,", 7)
	c.endStream(old, c.openStream(old), 350)
	before := c.levels(old)
	old.Stop()
	if before["shadow sliding"].Used != 7 || before["monthly"].Paid.Overage != 30 {
		t.Fatalf("the old replica has %+v", before)
	}

	redis.Do(strings.Fields(strings.ReplaceAll(rig.Examples(t, "redis.md", "Users and passwords")[0], "\\\n", ""))...)
	args = append(args, "--redis-url", "redis://tollgate:PASSWORD@"+redis.Addr)
	upgraded := rig.StartTogether(t, 3, args...)
	c.expectLevels(upgraded[0], before)
	c.expectRoom(upgraded[1], 10)
	if denied := redis.Do("ACL", "LOG"); denied != "[]" {
		t.Errorf("the documented ACL lacks something: %s", denied)
	}

	// A later start moves nothing, so a reset stays.
	callAdmin(t, upgraded[2], "PUT", "/accounts/listed/usage", `{"used": 0}`)
	c.expectUsed(rig.StartTollgate(t, args...), map[string]uint64{"burst": 0, "sliding": 0, "monthly": 0})
}

func TestUsageFromBeforeTheLedgerStays(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	withoutLedger, c := rig.StartRelease(t, format2Commit, args...), listedCustomer(t)
	c.spend(withoutLedger, 100)
	c.endStream(withoutLedger, c.openStream(withoutLedger), 600)
	withoutLedger.Stop()

	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c.grant(old, "default", 50)
	c.endStream(old, c.openStream(old), 100)
	old.Stop()

	g := rig.StartTollgate(t, args...)
	c.expectUsed(g, map[string]uint64{"monthly": 100, "token_quota": 700})
	c.expectRoom(g, 90)
	c.expectBills(g, bill{0, 50, 40}, bill{100, 0, 0})
}

func TestUsageThatAKilledReplicaNeverWroteStays(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c := newCustomer(t, old, "acme")
	c.grant(old, "default", 50)
	c.spend(old, 160)
	old.Kill()

	g := rig.StartTollgate(t, args...)
	c.expectBalance(g, "default", 0)
	c.expectRoom(g, 30)
}

func TestUsageMovesWhenRedisIsBack(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always")
	args := withDatabase(replicaArgs(redis, rig.Write(t, "rules.yaml", planRules)), rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c := newCustomer(t, old, "acme")
	c.spend(old, 60)
	old.Stop()
	redis.Stop()

	g := rig.StartTollgate(t, args...)
	if response := c.ask(g, "", 81); rig.Admitted(response) {
		t.Fatalf("without Redis, the ledger's count was not kept: %v", response)
	}
	c.spend(g, 5)
	redis.Start()
	g.WaitForLog("the usage of an earlier release has moved")
	g.WaitUntilBooked()

	// The outage's cost reaches a bucket either before the move, which takes the higher level, or after it.
	levels := c.levels(g)
	for _, name := range []string{"burst", "steady", "sliding", "key:rate"} {
		if used := levels[name].Used; used != 60 && used != 65 {
			t.Errorf("%s has used %d, want 60 or 65", name, used)
		}
	}
	c.expectRoom(g, 75)
}

func TestUsageMovesWithTheBackupThatBringsItsAccount(t *testing.T) {
	t.Parallel()
	redis, args := planArgs(t)
	old := rig.StartRelease(t, format2Commit, withDatabase(args, rig.SQLiteURL(t))...)
	c := newCustomer(t, old, "acme")
	c.spend(old, 60)
	before, backup := c.levels(old), old.MustAdmin("GET", "/export", "")
	old.Stop()
	redis.Do("DEL", "tg1:database")

	g := rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...)
	g.MustAdmin("POST", "/restore", backup)
	c.expectLevels(g, before)

	callAdmin(t, g, "PUT", "/accounts/acme/usage", `{"used": 0}`)
	g.MustAdmin("POST", "/restore", backup)
	c.expectUsed(g, map[string]uint64{"burst": 0, "monthly": 0})
}
