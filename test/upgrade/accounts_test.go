//go:build upgrade

package upgrade

import (
	"strings"
	"syscall"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// databases has, for each engine, a function that makes an empty database and returns its URL.
var databases = map[string]func(rig.T) string{
	"sqlite":   rig.SQLiteURL,
	"postgres": func(t rig.T) string { return rig.SharedPostgres(t).NewDatabase(t) },
}

// oldDeployment is a replica of format 1 that has stored something of each kind, and is under load.
type oldDeployment struct {
	*rig.Tollgate
	listings listings
	traffic  *traffic
}

func startOldDeployment(t *testing.T, args ...string) oldDeployment {
	t.Helper()
	old := oldDeployment{Tollgate: rig.StartRelease(t, format1Commit, args...)}
	old.traffic = newTraffic(t, storeEverything(t, old.Tollgate))
	old.listings = readListings(t, old.Tollgate)
	old.traffic.add(old.Tollgate)
	return old
}

func TestAFleetOnRedisIsUpgradedUnderLoad(t *testing.T) {
	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			args := replicaArgs(rig.StartRedis(t), rig.Write(t, "rules.yaml", accountRules))
			old := startOldDeployment(t, args...)
			otherOld := rig.StartRelease(t, format1Commit, args...)
			old.traffic.add(otherOld)
			signups := startSignups(t, otherOld)

			// A rollout that lacks the flag stops, and harms nothing.
			rig.NewTollgate(t, args...).ExpectNoStart("the accounts of an earlier release", "set --database-url")
			signups.awaitConfirmation()

			upgraded := rig.StartTogether(t, 2, withDatabase(args, newDatabase(t))...)
			old.traffic.add(upgraded...)
			signups.awaitRefusal()
			old.traffic.retire(old.Tollgate)
			for _, g := range upgraded {
				signups.expectTakenOver(g)
				expectListings(t, g, old.listings)
			}
			old.traffic.retire(otherOld)

			restarted := rig.StartTollgate(t, upgraded[0].Args...)
			old.traffic.add(restarted)
			expectImports(t, restarted, 1)
			callAdmin(t, restarted, "PUT", "/accounts/after", `{"tier": "pro"}`)
		})
	}
}

// After the flush, the old replica writes its journal again unless the new one has reserved the key first.
func TestRedisIsFlushedInTheMiddleOfAnUpgrade(t *testing.T) {
	for _, first := range []string{"old", "new"} {
		t.Run("the "+first+" replica notices first", func(t *testing.T) {
			redis := rig.StartRedis(t)
			args := replicaArgs(redis, rig.Write(t, "rules.yaml", accountRules))
			old := startOldDeployment(t, args...)
			leaked := issueKey(t, old.Tollgate, "late", "{}")
			signups := startSignups(t, old.Tollgate)
			upgraded := rig.StartTollgate(t, withDatabase(args, databases["postgres"](t))...)
			old.traffic.add(upgraded)
			signups.awaitRefusal()
			// The old replica never learns of these.
			callAdmin(t, upgraded, "DELETE", "/keys/"+leaked.ID, "")
			callAdmin(t, upgraded, "PUT", "/accounts/signup-1", `{"suspended": true}`)

			if first == "old" {
				upgraded.Signal(syscall.SIGSTOP)
				redis.Do("FLUSHALL")
				signups.awaitConfirmation()
				upgraded.Signal(syscall.SIGCONT)
			} else {
				old.Signal(syscall.SIGSTOP)
				redis.Do("FLUSHALL")
				rig.Eventually(t, "the key is reserved", func() bool { return redis.Do("EXISTS", journalKey) == "1" })
				old.Signal(syscall.SIGCONT)
			}
			signups.awaitRefusal()
			signups.expectTakenOver(upgraded)
			old.traffic.retire(old.Tollgate)

			expectListings(t, upgraded, old.listings)
			if got := answer(rig.Dial(t, upgraded.GRPCAddr), "api_key="+leaked.Key); got != "unknown_key" {
				t.Errorf("the revoked key got %q", got)
			}
			if account := callAdmin(t, upgraded, "GET", "/accounts/signup-1", ""); !strings.Contains(string(account), `"suspended":true`) {
				t.Errorf("the suspension was lifted: %s", account)
			}
		})
	}
}

func TestADataFileIsUpgradedUnderLoad(t *testing.T) {
	for name, database := range map[string]func(rig.T) string{
		"no flag": func(rig.T) string { return "" }, "postgres": databases["postgres"],
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"--rules", rig.Write(t, "rules.yaml", accountRules), "--state-dir", t.TempDir()}
			old := startOldDeployment(t, args...)
			signups := startSignups(t, old.Tollgate)

			upgraded := rig.StartTogether(t, 2, withDatabase(args, database(t))...)
			old.traffic.add(upgraded...)
			signups.awaitRefusal()
			for _, g := range upgraded {
				signups.expectTakenOver(g)
				expectListings(t, g, old.listings)
			}
			old.traffic.retire(old.Tollgate)

			expectImports(t, rig.StartTollgate(t, upgraded[0].Args...), 1)
			rig.NewTollgate(t, withDatabase(args, rig.SQLiteURL(t))...).ExpectNoStart("have moved to another database", "accounts.db")
		})
	}
}

func TestABackupIsRestoredUnderLoad(t *testing.T) {
	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			rules := rig.Write(t, "rules.yaml", accountRules)
			old := startOldDeployment(t, replicaArgs(rig.StartRedis(t), rules)...)
			backup := old.Admin("GET", "/export", "").Body

			upgraded := rig.StartTogether(t, 2, withDatabase(replicaArgs(rig.StartRedis(t), rules), newDatabase(t))...)
			restore := func() string {
				response := upgraded[0].Admin("POST", "/restore", backup)
				if response.Status != 200 {
					t.Fatalf("got %+v", response)
				}
				return response.Body
			}
			restore()
			rig.Eventually(t, "the other replica has the accounts", func() bool {
				return answer(rig.Dial(t, upgraded[1].GRPCAddr), "remote_address=198.51.100.7") != ""
			})
			old.traffic.add(upgraded...)
			old.traffic.retire(old.Tollgate)

			if again := restore(); !strings.Contains(again, `"restored":0`) {
				t.Errorf("a second restore gave %s", again)
			}
			for _, g := range upgraded {
				expectListings(t, g, old.listings)
			}
		})
	}
}
