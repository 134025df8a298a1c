//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// databases has, for each engine, a function that makes an empty database and returns its URL.
var databases = map[string]func(rig.T) string{
	"sqlite":   rig.SQLiteURL,
	"postgres": func(t rig.T) string { return rig.SharedPostgres(t).NewDatabase(t) },
}

// oldDeployment is a replica of format 1 that has stored something of each kind.
type oldDeployment struct {
	*rig.Tollgate
	answers  answers
	listings listings
}

func startOldDeployment(t *testing.T, args ...string) oldDeployment {
	t.Helper()
	old := rig.StartRelease(t, format1Commit, args...)
	return oldDeployment{Tollgate: old, answers: storeEverything(t, old), listings: readListings(t, old)}
}

// expectAllIn checks that new replicas answer as the old one did, and list what it did.
func (old oldDeployment) expectAllIn(t *testing.T, replicas ...*rig.Tollgate) {
	t.Helper()
	for _, g := range replicas {
		caller := rig.Dial(t, g.GRPCAddr)
		for descriptor, want := range old.answers {
			if got := answer(caller, descriptor); got != want {
				t.Errorf("%s got %q, want %q, from:\n%s", descriptor, got, want, g.Log())
			}
		}
		expectListings(t, g, old.listings)
	}
}

func TestTheAccountsThatFormat1KeptInRedisOpenWhole(t *testing.T) {
	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			args := replicaArgs(rig.StartRedis(t), rig.Write(t, "rules.yaml", accountRules))
			old := startOldDeployment(t, args...)
			old.Stop()

			// A rollout that lacks the flag stops, and harms nothing.
			rig.NewTollgate(t, args...).ExpectNoStart("the accounts of an earlier release", "set --database-url")

			upgraded := rig.StartTogether(t, 2, withDatabase(args, newDatabase(t))...)
			restarted := rig.StartTollgate(t, upgraded[0].Args...)
			old.expectAllIn(t, append(upgraded, restarted)...)
			expectImports(t, restarted, 1)
			callAdmin(t, restarted, "PUT", "/accounts/after", `{"tier": "pro"}`)
		})
	}
}

func TestTheAccountsThatFormat1KeptInAFileOpenWhole(t *testing.T) {
	for name, database := range map[string]func(rig.T) string{
		"no flag": func(rig.T) string { return "" }, "postgres": databases["postgres"],
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"--rules", rig.Write(t, "rules.yaml", accountRules), "--state-dir", t.TempDir()}
			old := startOldDeployment(t, args...)
			old.Stop()

			upgraded := rig.StartTogether(t, 2, withDatabase(args, database(t))...)
			old.expectAllIn(t, upgraded...)
			expectImports(t, rig.StartTollgate(t, upgraded[0].Args...), 1)
		})
	}
}

func TestAccountsThatFormat2ImportedAreNotImportedAgain(t *testing.T) {
	args := replicaArgs(rig.StartRedis(t), rig.Write(t, "rules.yaml", accountRules))
	old := startOldDeployment(t, args...)
	old.Stop()
	args = withDatabase(args, rig.SQLiteURL(t))
	rig.StartRelease(t, format2Commit, args...).Stop()

	g := rig.StartTollgate(t, args...)
	old.expectAllIn(t, g)
	expectImports(t, g, 1)
}

func TestFormat1RunsAgainOnTheJournalThatWasSetAside(t *testing.T) {
	redis := rig.StartRedis(t)
	args := replicaArgs(redis, rig.Write(t, "rules.yaml", accountRules))
	old := startOldDeployment(t, args...)
	old.Stop()
	rig.StartTollgate(t, withDatabase(args, rig.SQLiteURL(t))...).Stop()

	redis.Do("RENAME", journalKey+".imported", journalKey)
	old.expectAllIn(t, rig.StartRelease(t, format1Commit, args...))
}

func TestABackupOfFormat1IsRestored(t *testing.T) {
	rules := rig.Write(t, "rules.yaml", accountRules)
	old := startOldDeployment(t, replicaArgs(rig.StartRedis(t), rules)...)
	backup := old.MustAdmin("GET", "/export", "")
	old.Stop()

	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			upgraded := rig.StartTogether(t, 2, withDatabase(replicaArgs(rig.StartRedis(t), rules), newDatabase(t))...)
			upgraded[0].MustAdmin("POST", "/restore", backup)
			rig.Eventually(t, "the other replica has the accounts", func() bool {
				return answer(rig.Dial(t, upgraded[1].GRPCAddr), "remote_address=198.51.100.7") != ""
			})
			if again := upgraded[0].MustAdmin("POST", "/restore", backup); !strings.Contains(again, `"restored":0`) {
				t.Errorf("a second restore gave %s", again)
			}
			old.expectAllIn(t, upgraded...)
		})
	}
}
