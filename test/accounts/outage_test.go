package accounts_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// forever is a proxy's round trip at which its server seems to hang.
const forever = 24 * time.Hour

// outage is a database, and the way to take it away and bring it back.
type outage struct {
	url, password string
	begin, end    func()
}

var outages = map[string]func(*testing.T) outage{
	"dead": func(t *testing.T) outage {
		postgres := rig.StartPostgres(t)
		return outage{postgres.NewDatabase(t), postgres.Password, postgres.Kill, postgres.Restart}
	},
	"dead behind PgBouncer": func(t *testing.T) outage {
		postgres := rig.StartPostgres(t)
		return outage{rig.StartPgBouncer(t, postgres).NewDatabase(t), postgres.Password, postgres.Kill, postgres.Restart}
	},
	"hung": func(t *testing.T) outage {
		postgres := rig.SharedPostgres(t)
		proxy := rig.StartProxy(t, postgres.Addr)
		return outage{
			url: rig.Via(t, postgres.NewDatabase(t), proxy.Addr), password: postgres.Password,
			begin: func() { proxy.SetRoundTrip(forever) }, end: func() { proxy.SetRoundTrip(0) },
		}
	},
}

func TestKeysWorkThroughAnOutageOfTheDatabase(t *testing.T) {
	t.Parallel()
	for name, prepare := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := prepare(t)
			args := []string{rules(t), "--redis-url", rig.StartRedis(t).URL(), "--database-url", database.url, "--log-level", "debug"}
			running := rig.StartTollgate(t, args...)
			kept, revoked := newKey(t, running, "acme", "pro"), newKey(t, running, "acme", "pro")
			admin(t, running, "DELETE", "/keys/"+revoked.ID, "")

			database.begin()
			deployed := rig.NewTollgate(t, args...)
			deployed.Start()
			rig.Eventually(t, "the outage is noticed", func() bool {
				wantStanding(t, running, kept, "pro")
				wantStanding(t, running, revoked, "unknown_key")
				wantStanding(t, deployed, kept, "unavailable")
				wantStanding(t, deployed, revoked, "unavailable")
				time.Sleep(100 * time.Millisecond)
				return running.Metric("tollgate_database_up") == 0
			})
			if was, is := running.Get("/readyz").Status, deployed.Get("/readyz").Status; was != 200 || is != 503 {
				t.Errorf("/readyz is %d with the keys and %d without", was, is)
			}
			wantText(t, admin(t, running, "GET", "/accounts/acme", ""), `"tier":"pro"`)
			for g, cause := range map[*rig.Tollgate]string{running: "the change was not made", deployed: "has not loaded"} {
				refusal := wantRefusal(t, g, "PUT", "/accounts/acme", `{"tier": "free"}`, 503, cause)
				if strings.Contains(refusal.Body, database.password) {
					t.Errorf("the password is in %s", refusal.Body)
				}
				wantOutageShown(t, g)
			}

			database.end()
			rig.Eventually(t, "the new replica has the key", func() bool {
				got := standing(t, deployed, kept)
				if got != "pro" && got != "unavailable" {
					t.Fatalf("while it loaded, the key was %s", got)
				}
				return got == "pro"
			})
			deployed.WaitUntilReady()
			admin(t, deployed, "PUT", "/accounts/acme", `{"tier": "bulk"}`)
			for _, g := range []*rig.Tollgate{running, deployed} {
				awaitStanding(t, g, kept, "bulk")
				rig.Eventually(t, "the database is up", func() bool { return g.Metric("tollgate_database_up") == 1 })
				wantDatabase(t, g, databaseStatus{Kind: "postgres", Healthy: true})
				wantNoPassword(t, g, database.password)
			}
			running.WaitForLog("the database is back")
			running.VerifyLedger()
		})
	}
}

// wantOutageShown checks the metrics and the status of a replica whose database is away.
func wantOutageShown(t *testing.T, g *rig.Tollgate) {
	t.Helper()
	wantText(t, g.Get("/metrics").Body, "tollgate_database_up 0", "tollgate_accounts_current 0")
	if status := readDatabaseStatus(t, g); status.Healthy || status.Error == "" {
		t.Errorf("the database's status is %+v", status)
	}
}

func TestAnOutageOfTheDatabaseShowsNoPassword(t *testing.T) {
	t.Parallel()
	postgres := rig.SharedPostgres(t)
	pgbouncer := rig.StartPgBouncer(t, postgres)
	running := rig.StartTollgate(t, rules(t), "--database-url", pgbouncer.NewDatabase(t), "--log-level", "debug")
	pgbouncer.Kill()
	deployed := rig.NewTollgate(t, running.Args...)
	deployed.Start()
	running.WaitForLog("cannot read the database")
	deployed.WaitForLog("the accounts are not loaded yet")
	for _, g := range []*rig.Tollgate{running, deployed} {
		wantOutageShown(t, g)
		wantNoPassword(t, g, postgres.Password)
		if code := g.Stop(); code != 0 {
			t.Errorf("it ended with %d:\n%s", code, g.Log())
		}
	}
}

func TestAccountsDoNotNeedRedis(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	args := []string{rules(t), "--redis-url", redis.URL(), "--database-url", rig.SQLiteURL(t)}
	running := rig.StartTollgate(t, args...)
	k := newKey(t, running, "acme", "pro")
	redis.Kill()

	deployed := rig.StartTollgate(t, args...)
	wantStanding(t, running, k, "pro")
	wantStanding(t, deployed, k, "pro")
	admin(t, running, "PUT", "/accounts/acme", `{"tier": "free"}`)
	awaitStanding(t, deployed, k, "free")
	wantRefusal(t, running, "PUT", "/accounts/acme/usage", `{"used": 0}`, 503, "")

	redis.Start()
	rig.Eventually(t, "the replicas claim the empty Redis", func() bool { return redis.Do("EXISTS", "tg1:database") == "1" })
	wantStanding(t, deployed, k, "free")
	deployed.VerifyLedger()
}

func TestAReplicaWithNoAccountsServesTheRulesKeysWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	const listing = `
domain: api
tiers: {pro: {capacity: 10, refill_rate: 1}}
api_keys: [{key: listed-key, account: listed, tier: pro}]
descriptors: [{key: api_key, tier_from: api_keys}]`
	for name, database := range map[string][]string{"an empty database": {"--database-url", rig.SQLiteURL(t)}, "no database": nil} {
		t.Run(name, func(t *testing.T) {
			redis := rig.StartRedis(t)
			redis.Kill()
			g := rig.StartTollgate(t, append(database, "--redis-url", redis.URL(), "--rules", rig.Write(t, "api.yaml", listing))...)
			if status := g.Get("/readyz").Status; status != 200 {
				t.Errorf("/readyz is %d", status)
			}
			wantStanding(t, g, key{Key: "listed-key"}, "pro")
			wantStanding(t, g, key{Key: "invented"}, "unknown_key")
		})
	}
}
