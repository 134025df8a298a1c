package accounts_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func wantObstacle(t *testing.T, err error, text string) {
	t.Helper()
	_, isObstacle := errors.AsType[transfer.Obstacle](err)
	if !isObstacle || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an obstacle with %q", err, text)
	}
}

// onEachJournal runs a test with a new copy of the fixture in Redis, and in a file.
func onEachJournal(t *testing.T, test func(*testing.T, transfer.Journal)) {
	t.Run("redis", func(t *testing.T) {
		_, journal := fixtureInRedis(t)
		test(t, journal)
	})
	t.Run("file", func(t *testing.T) { test(t, fixtureFile(t)) })
}

func (r *replica) expectOneUpgrade() {
	r.t.Helper()
	if changes, entries := r.count("tollgate_changes"), r.count("tollgate_audit WHERE action = 'upgrade'"); changes != 1 || entries != 1 {
		r.t.Errorf("there are %d changes and %d entries of an upgrade, want one of each", changes, entries)
	}
}

func TestReplicasThatStartTogetherImportAJournalOnce(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		onEachJournal(t, func(t *testing.T, journal transfer.Journal) {
			first := start(t, e.newDatabase(t).on(atTheFixture()))
			replicas := []*replica{first, first.another(), first.another()}
			var checks []<-chan error
			for _, r := range replicas {
				checks = append(checks, inBackground(func() error { return r.takeover(journal).Check(t.Context()) }))
			}
			for i, r := range replicas {
				rig.Must(t, <-checks[i])
				r.expectFixture(t)
			}
			first.expectOneUpgrade()

			first.revoke("acme-key")
			late := first.another()
			rig.Must(t, late.takeover(journal).Check(t.Context()))
			late.expect(map[string]string{"acme-key": "unknown_key"})
		})
	})
}

func TestAJournalThatWasSealedAndNotImportedGoesToItsDatabaseAndNoOther(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		onEachJournal(t, func(t *testing.T, journal transfer.Journal) {
			crashed := start(t, e.newDatabase(t).on(atTheFixture()))
			// The import fails at its last statement, long after the seal.
			crashed.exec("ALTER TABLE tollgate_changes ADD COLUMN obstacle INTEGER CHECK (obstacle IS NOT NULL)")
			wantRefusal(t, crashed.takeover(journal).Check(t.Context()), accounts.Unavailable, notMade)
			crashed.exec("ALTER TABLE tollgate_changes DROP COLUMN obstacle")
			expectSameLines(t, "the database", crashed.contents(), nil)

			second := start(t, e.newDatabase(t))
			wantObstacle(t, second.takeover(journal).Check(t.Context()), "have moved to another database")

			next := crashed.another()
			rig.Must(t, next.takeover(journal).Check(t.Context()))
			next.expectFixture(t)
			next.expectOneUpgrade()

			wantObstacle(t, second.takeover(journal).Check(t.Context()), "have moved to another database")
			second.put("other", `{"tier": "free"}`)
			rig.Must(t, second.takeover(journal).Check(t.Context()))
			second.sync().expect(map[string]string{"acme-key": "unknown_key"})

			withoutDatabase := transfer.Takeover{Journal: journal, NoDatabase: "set --database-url"}
			wantObstacle(t, withoutDatabase.Check(t.Context()), "this replica has none: set --database-url")
		})
	})
}

func TestAJournalThatOldReplicasWriteAgainUndoesNoLaterChange(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		rig.Must(t, r.takeover(fixtureFile(t)).Check(t.Context()))
		r.revoke("trial-key")
		r.put("acme", `{"suspended": true}`)
		before := r.copied()
		rig.Must(t, r.takeover(fixtureFile(t)).Check(t.Context()))
		expectSameLines(t, "the copy", r.copied(), before)
	})
}

func TestAJournalIsLeftUntouchedByADatabaseWithOtherAccountsAndByNone(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("other", `{"tier": "free"}`)
		before := r.contents()
		server, inRedis := fixtureInRedis(t)
		items := server.Do("LRANGE", journalKey, "0", "-1")
		path := rig.Write(t, "accounts.db", fixture(t, "accounts.db"))
		for _, journal := range []transfer.Journal{inRedis, transfer.FileJournal(path)} {
			wantObstacle(t, r.takeover(journal).Check(t.Context()), "the database already has others")
			withoutDatabase := transfer.Takeover{Journal: journal, NoDatabase: "set --database-url"}
			wantObstacle(t, withoutDatabase.Check(t.Context()), "now need a database: set --database-url")
		}
		if server.Do("LRANGE", journalKey, "0", "-1") != items || rig.Read(t, path) != fixture(t, "accounts.db") {
			t.Error("a journal was changed")
		}
		expectSameLines(t, "the database", r.contents(), before)
	})
}

func TestADamagedJournalIsLeftUntouched(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		server := rig.StartRedis(t)
		const emptyEntry = "\xa0"
		for _, c := range []struct {
			items []string
			want  string
		}{
			{[]string{"other"}, "its head cannot be read"},
			{[]string{"tollgate 3 anything"}, "its head cannot be read"},
			{[]string{"tollgate 1 0 2 2 ab", emptyEntry, "not CBOR"}, "entry 2: "},
			{[]string{"tollgate 1 0 2 2 ab", emptyEntry}, "it has 1 of its 2 entries"},
		} {
			server.Do("DEL", journalKey)
			server.Do(append([]string{"RPUSH", journalKey}, c.items...)...)
			wantObstacle(t, r.takeover(transfer.RedisJournal(server.Client, "")).Check(t.Context()), "it is damaged: "+c.want)
			if got := server.Do("LRANGE", journalKey, "0", "-1"); got != fmt.Sprint(c.items) {
				t.Errorf("%q became %q", c.items, got)
			}
		}
		for _, size := range []int{100, 9_000, 17_000} {
			cut := fixture(t, "accounts.db")[:size]
			path := rig.Write(t, "accounts.db", cut)
			wantObstacle(t, r.takeover(transfer.FileJournal(path)).Check(t.Context()), "it is damaged")
			if rig.Read(t, path) != cut {
				t.Errorf("the file of %d bytes was changed", size)
			}
		}
		expectSameLines(t, "the database", r.contents(), nil)
	})
}
