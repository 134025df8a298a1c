package accounts_test

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestEveryConfirmedChangeOutlivesCrashes(t *testing.T) {
	t.Parallel()
	postgres, redis := rig.StartPostgres(t), rig.StartRedis(t)
	database := postgres.NewDatabase(t)
	fleet := rig.StartTogether(t, 3, rules(t), "--redis-url", redis.URL(), "--database-url", database)
	w := startWriters(t, fleet)
	w.awaitProgress(fleet...)

	// The first replica is never killed, so its copy comes from the feed alone.
	fleet[1].Kill()
	redis.Do("FLUSHALL")
	w.awaitProgress(fleet[0], fleet[2])
	fleet[1].Start()
	w.awaitProgress(fleet...)

	postgres.Restart()
	w.awaitProgress(fleet...)

	postgres.Kill()
	fleet[2].Kill()
	redis.Do("FLUSHALL")
	fleet[2].Start()
	postgres.Restart()
	w.awaitProgress(fleet...)
	w.stop()

	db := openSQL(t, database)
	wantWritesStored(t, db, w)
	for _, g := range fleet {
		wantAgreement(t, db, g, int(w.customers.Load()))
	}
	fleet[0].VerifyLedger()
}

// holdImport keeps the transaction that writes the account "held" open until the table gate has a row.
const holdImport = `
CREATE TABLE gate (open BOOLEAN);
CREATE FUNCTION wait_for_gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  WHILE NOT EXISTS (SELECT FROM gate) LOOP
    PERFORM pg_sleep(0.05);
  END LOOP;
  RETURN NEW;
END $$;
CREATE TRIGGER hold AFTER INSERT ON tollgate_accounts FOR EACH ROW WHEN (NEW.id = 'held') EXECUTE FUNCTION wait_for_gate()`

func TestAChangeThatCommitsAfterLaterOnesReachesEveryReplica(t *testing.T) {
	t.Parallel()
	database := databases["postgres"](t)
	fleet := rig.StartTogether(t, 3, rules(t), "--redis-url", rig.StartRedis(t).URL(), "--database-url", database)
	db := openSQL(t, database)
	execSQL(t, db, holdImport)

	held := key{Key: "key-of-the-held-import"}
	imported := make(chan rig.Response, 1)
	go func() {
		response, _ := fleet[0].TryAdmin("POST", "/domains/api/import", "account,tier,key\nheld,bulk,"+held.Key+"\n")
		imported <- response
	}()
	rig.Eventually(t, "the import is held", func() bool {
		return len(selectTexts(t, db, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()")) > 0
	})
	w := startWriters(t, fleet)
	w.awaitProgress(fleet...)
	w.stop()
	for _, g := range fleet {
		wantAgreement(t, db, g, int(w.customers.Load()))
		wantStanding(t, g, held, "unknown_key")
	}

	execSQL(t, db, "INSERT INTO gate VALUES (TRUE)")
	if response := <-imported; response.Status != 200 {
		t.Fatalf("the import got %+v", response)
	}
	wantWritesStored(t, db, w)
	for _, g := range fleet {
		awaitStanding(t, g, held, "bulk")
		wantAgreement(t, db, g, int(w.customers.Load()))
	}
}

// wantWritesStored checks that the tables have each confirmed write with its audit entry, and no denied one.
func wantWritesStored(t *testing.T, db *sql.DB, w *writers) {
	t.Helper()
	entries := map[string]int{}
	for _, entry := range selectTexts(t, db, "SELECT action || ' ' || subject FROM tollgate_audit") {
		entries[entry]++
	}
	isStored := func(made write) bool { return len(selectTexts(t, db, "SELECT 1 FROM "+made.effect)) > 0 }
	for _, made := range w.confirmed {
		if !isStored(made) {
			t.Errorf("%s %s %s was confirmed, and is lost", made.method, made.path, made.body)
		}
		if entries[made.audit] == 0 {
			t.Errorf("the audit trail lacks %q", made.audit)
		}
		entries[made.audit]--
	}
	for _, made := range w.denied {
		if isStored(made) {
			t.Errorf("%s %s %s was said not to be made, and is stored", made.method, made.path, made.body)
		}
	}
}

// wantAgreement waits until a replica has the accounts and ranges of the tables,
// and answers for each key of the customers as the tables say.
func wantAgreement(t *testing.T, db *sql.DB, g *rig.Tollgate, customers int) {
	t.Helper()
	for path, query := range map[string]string{
		"/accounts": "SELECT id || ' ' || tier FROM tollgate_accounts",
		"/ranges":   "SELECT cidr || ' ' || action FROM tollgate_ranges",
	} {
		want := slices.Sorted(slices.Values(selectTexts(t, db, query)))
		rig.Eventually(t, path+" agrees with its table", func() bool { return slices.Equal(listAll(t, g, path), want) })
	}

	tierOf := map[string]string{}
	for _, row := range selectTexts(t, db, `SELECT encode(sha256, 'hex') || ' ' || CASE revoked_at WHEN 0 THEN tier ELSE 'unknown_key' END
		FROM tollgate_keys JOIN tollgate_accounts ON id = account`) {
		hash, tier, _ := strings.Cut(row, " ")
		tierOf[hash] = tier
	}
	for customer := 1; customer <= customers; customer++ {
		kept, revoked := keysOf(customer)
		for _, secret := range []string{kept, revoked} {
			awaitStanding(t, g, key{Key: secret}, cmp.Or(tierOf[hashOf(secret)], "unknown_key"))
		}
	}
}

// listAll returns each account as "ID TIER", or each range as "CIDR ACTION", sorted.
func listAll(t *testing.T, g *rig.Tollgate, path string) (lines []string) {
	t.Helper()
	for query := ""; ; {
		var page struct {
			Items []struct{ ID, Tier, CIDR, Action string }
			Next  string
		}
		rig.Must(t, json.Unmarshal([]byte(admin(t, g, "GET", path+query, "")), &page))
		for _, item := range page.Items {
			lines = append(lines, item.ID+item.CIDR+" "+item.Tier+item.Action)
		}
		if page.Next == "" {
			slices.Sort(lines)
			return lines
		}
		query = "?after=" + url.QueryEscape(page.Next)
	}
}
