package format1_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/internal/transfer/format1"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestAJournalOpensWholeAndGoesToNoSecondDatabase(t *testing.T) {
	t.Parallel()
	onEachJournal(t, func(t *testing.T, newDatabase engine, journal format1.Journal) {
		r, second := start(t, newDatabase(t)), start(t, newDatabase(t))
		rig.Must(t, r.open(journal))
		r.expectOneImport()
		rig.Must(t, second.open(journal))
		if got := second.contents(); got != nil {
			t.Errorf("the second database has %v", got)
		}
	})
}

func TestABackupOpensWhole(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, newDatabase engine) {
		r := start(t, newDatabase(t))
		_, err := transfer.Restore(t.Context(), transfer.Stored{Registry: r.registry}, strings.NewReader(fixture(t, "backup.jsonl")), transfer.RestoreOptions{})
		rig.Must(t, err)
		r.expectFixture()
	})
}

func TestReplicasThatStartTogetherImportAJournalOnce(t *testing.T) {
	t.Parallel()
	onEachJournal(t, func(t *testing.T, newDatabase engine, journal format1.Journal) {
		url := newDatabase(t)
		replicas := []*replica{start(t, url), start(t, url), start(t, url)}
		errs := make([]error, len(replicas))
		var starting sync.WaitGroup
		for i, r := range replicas {
			starting.Go(func() { errs[i] = r.open(journal) })
		}
		starting.Wait()
		for i, r := range replicas {
			if errors.Is(errs[i], format1.ErrPending) { // the journal was set aside during its read
				errs[i] = r.open(journal)
			}
			rig.Must(t, errs[i])
			r.expectOneImport()
		}
	})
}

func TestAJournalThatIsPutBackIsNotImportedAgain(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, newDatabase engine) {
		r := start(t, newDatabase(t))
		rig.Must(t, r.open(fixtureFile(t)))
		rig.Must(t, r.open(fixtureFile(t)))
		r.expectOneImport()
	})
}

func TestAnImportThatFailsIsMadeAgain(t *testing.T) {
	t.Parallel()
	onEachJournal(t, func(t *testing.T, newDatabase engine, journal format1.Journal) {
		r := start(t, newDatabase(t))
		// The import fails at its last statement.
		r.exec("ALTER TABLE tollgate_changes ADD COLUMN obstacle INTEGER CHECK (obstacle IS NOT NULL)")
		if err := r.open(journal); !errors.Is(err, format1.ErrPending) || r.contents() != nil {
			t.Fatalf("got %v, and the database has %v", err, r.contents())
		}
		r.exec("ALTER TABLE tollgate_changes DROP COLUMN obstacle")
		next := start(t, r.url)
		rig.Must(t, next.open(journal))
		next.expectOneImport()
	})
}

func TestAJournalThatIsFoundLateKeepsItsRevocationsAndSuspensions(t *testing.T) {
	t.Parallel()
	onEachJournal(t, func(t *testing.T, newDatabase engine, journal format1.Journal) {
		r := start(t, newDatabase(t))
		for _, account := range []string{"acme", "idle"} {
			r.put(account, "gold")
		}
		rig.Must(t, start(t, r.url).open(journal))
		start(t, r.url).expect(map[string]string{
			"acme-key": "acme/9", "acme-revoked": "unknown_key", "idle-key": "suspended", "listed-key": "listed/40", "10.0.0.1": "denied",
		})
	})
}

func TestAJournalThatFormat2SealedGoesToItsDatabaseAndNoOther(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, newDatabase engine) {
		own, other := start(t, newDatabase(t)), start(t, newDatabase(t))
		server, journal := fixtureInRedis(t)
		server.Do("LSET", journalKey, "0", "tollgate 2 moved "+own.databaseID+" SEAL from "+server.Do("LINDEX", journalKey, "0"))

		for range 2 {
			rig.Must(t, own.open(journal))
			own.expectOneImport()
		}
		wantObstacle(t, other.open(journal), "have moved to another database")
		other.put("other", "free")
		rig.Must(t, other.open(journal))
		other.expect(map[string]string{"acme-key": "unknown_key"})

		withoutDatabase := format1.Importer{Journal: journal, NoDatabase: "set --database-url"}
		wantObstacle(t, withoutDatabase.Once(t.Context()), "this replica has none: set --database-url")
	})
}

func TestAJournalIsLeftUntouchedByADatabaseWithOtherAccountsAndByNone(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, newDatabase engine) {
		r := start(t, newDatabase(t))
		rig.Must(t, r.open(format1.FileJournal(t.TempDir()+"/accounts.db")))
		r.put("other", "free")
		before := r.contents()
		server, inRedis := fixtureInRedis(t)
		items := server.Do("LRANGE", journalKey, "0", "-1")
		path := rig.Write(t, "accounts.db", fixture(t, "accounts.db"))
		for _, journal := range []format1.Journal{inRedis, format1.FileJournal(path)} {
			wantObstacle(t, r.open(journal), "the database already has others")
			withoutDatabase := format1.Importer{Journal: journal, NoDatabase: "set --database-url"}
			wantObstacle(t, withoutDatabase.Once(t.Context()), "now need a database: set --database-url")
		}
		if server.Do("LRANGE", journalKey, "0", "-1") != items || rig.Read(t, path) != fixture(t, "accounts.db") {
			t.Error("a journal was changed")
		}
		if got := r.contents(); !slices.Equal(got, before) {
			t.Errorf("the database has %v, want %v", got, before)
		}
	})
}

func TestADamagedJournalIsLeftUntouched(t *testing.T) {
	t.Parallel()
	r, server := start(t, rig.SQLiteURL(t)), rig.StartRedis(t)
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
		wantObstacle(t, r.open(format1.RedisJournal(server.Client, "")), "it is damaged: "+c.want)
		if got := server.Do("LRANGE", journalKey, "0", "-1"); got != fmt.Sprint(c.items) {
			t.Errorf("%q became %q", c.items, got)
		}
	}
	for _, size := range []int{100, 9_000, 17_000} {
		cut := fixture(t, "accounts.db")[:size]
		path := rig.Write(t, "accounts.db", cut)
		wantObstacle(t, r.open(format1.FileJournal(path)), "it is damaged")
		if rig.Read(t, path) != cut {
			t.Errorf("the file of %d bytes was changed", size)
		}
	}
	if got := r.contents(); got != nil {
		t.Errorf("the database has %v", got)
	}
}
