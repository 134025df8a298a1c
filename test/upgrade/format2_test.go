//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// planArgs are the flags of a replica on a new Redis, under [planRules].
func planArgs(t *testing.T) (*rig.Redis, []string) {
	t.Helper()
	redis := rig.StartRedis(t)
	return redis, replicaArgs(redis, rig.Write(t, "rules.yaml", planRules))
}

// stopRollUps keeps replicas of format 2 from booking their batches, by making the schema look newer.
func stopRollUps(t *testing.T, url string) (resume func()) {
	t.Helper()
	db, err := database.Open(database.Options{URL: url})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	rig.Must(t, db.Exec(t.Context(), "INSERT INTO tollgate_schema (version_id, is_applied) VALUES (99, TRUE)"))
	return func() {
		var waiting int
		rig.Must(t, db.Scan(t.Context(), "SELECT count(*) FROM tollgate_ledger_batches", nil, &waiting))
		if waiting == 0 {
			t.Fatal("no batch is waiting")
		}
		rig.Must(t, db.Exec(t.Context(), "DELETE FROM tollgate_schema WHERE version_id = 99"))
	}
}

// history is customers at each step of their plan.
type history struct{ light, onCredit, inOverage, wasReset, moved customer }

// makeHistory has each customer spend twice. It calls between before the second time, and changes nothing after that.
func makeHistory(t *testing.T, g *rig.Tollgate, between func()) history {
	t.Helper()
	h := history{
		newCustomer(t, g, "light"), newCustomer(t, g, "on-credit"), newCustomer(t, g, "in-overage"),
		newCustomer(t, g, "was-reset"), newCustomer(t, g, "moved"),
	}
	for _, c := range h.all() {
		c.grant(g, "default", 50)
	}
	h.light.spend(g, 20)
	h.light.end(g, h.light.open(g, "", 7), 503)
	h.onCredit.spend(g, 110)
	h.onCredit.grant(g, "tokens", 500)
	h.onCredit.endStream(g, h.onCredit.openStream(g), 1100)
	h.inOverage.spend(g, 90)
	h.wasReset.spend(g, 160)
	callAdmin(t, g, "PUT", "/accounts/was-reset/usage", `{"limit": "monthly", "used": 0}`)
	h.moved.spend(g, 60)
	callAdmin(t, g, "PUT", "/accounts/moved", fmt.Sprintf(`{"billing_day": %d}`, time.Now().UTC().AddDate(0, 0, -3).Day()))
	g.WaitUntilBooked()

	between()
	h.light.spend(g, 10)
	h.light.end(g, h.light.open(g, "", 3), 503)
	h.onCredit.spend(g, 20)
	h.onCredit.endStream(g, h.onCredit.openStream(g), 50)
	h.inOverage.spend(g, 75)
	h.wasReset.spend(g, 5)
	h.moved.spend(g, 1)
	return h
}

func (h history) all() []customer {
	return []customer{h.light, h.onCredit, h.inOverage, h.wasReset, h.moved}
}

// expectMoney checks the bills and the balances, and that exactly the rest of each plan can be spent.
func (h history) expectMoney(g *rig.Tollgate) {
	h.light.expectBills(g, bill{30, 0, 0})
	h.onCredit.expectBills(g, bill{100, 30, 0}, bill{1000, 150, 0})
	h.inOverage.expectBills(g, bill{100, 50, 15})
	h.wasReset.expectBills(g, bill{105, 50, 10})
	h.moved.expectBills(g, bill{61, 0, 0})
	h.onCredit.expectBalance(g, "default", 20)
	h.onCredit.expectBalance(g, "tokens", 350)

	h.light.expectRoom(g, 160)
	h.onCredit.expectRoom(g, 60)
	h.inOverage.expectRoom(g, 25)
	h.wasReset.expectRoom(g, 125)
	h.moved.expectRoom(g, 129)
	for _, c := range []customer{h.light, h.inOverage, h.moved} {
		c.expectBills(g, bill{100, 50, 40})
	}
	h.wasReset.expectBills(g, bill{200, 50, 40})
	g.VerifyLedger()
}

func TestWhatFormat2StoredOpensWhole(t *testing.T) {
	t.Parallel()
	for name, deployment := range map[string]struct {
		engine string
		redis  func(*testing.T) []string
	}{
		"sqlite and a key prefix": {"sqlite", func(t *testing.T) []string {
			return []string{"--redis-url", rig.StartRedis(t).URL(), "--redis-key-prefix", "staging:"}
		}},
		"postgres and Cluster": {"postgres", func(t *testing.T) []string {
			return []string{"--redis-url", rig.StartCluster(t).URL(), "--redis-mode", "cluster"}
		}},
		"one address that refuses commands across slots": {"sqlite", func(t *testing.T) []string {
			return []string{"--redis-url", rig.StartOneNodeCluster(t).URL()}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := databases[deployment.engine](t)
			args := append(deployment.redis(t), "--rules", rig.Write(t, "rules.yaml", planRules), "--store-timeout", "30s", "--database-url", url)
			old := rig.StartRelease(t, format2Commit, args...)
			var resume func()
			h := makeHistory(t, old, func() { resume = stopRollUps(t, url) })
			before := map[customer]map[string]level{}
			for _, c := range h.all() {
				before[c] = c.levels(old)
			}
			old.Stop()
			resume()

			upgraded := rig.StartTogether(t, 2, args...)
			for c, levels := range before {
				c.expectLevels(upgraded[0], levels)
			}
			upgraded[1].WaitUntilBooked()
			for c, levels := range before {
				c.expectLevels(upgraded[1], levels)
			}
			h.expectMoney(upgraded[1])
		})
	}
}

func TestTheLedgerOfFormat2OpensWithNoRedis(t *testing.T) {
	t.Parallel()
	url := rig.SQLiteURL(t)
	args := []string{"--rules", rig.Write(t, "rules.yaml", planRules), "--database-url", url}
	old := rig.StartRelease(t, format2Commit, args...)
	var resume func()
	h := makeHistory(t, old, func() { resume = stopRollUps(t, url) })
	old.Stop()
	resume()
	h.expectMoney(rig.StartTollgate(t, args...))
}

func TestABackupOfFormat2IsRestored(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	old := rig.StartRelease(t, format2Commit, withDatabase(args, rig.SQLiteURL(t))...)
	h := makeHistory(t, old, func() {})
	backup := old.MustAdmin("GET", "/export?history=true", "")
	byHour := "by=hour,key&from=" + time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	_, hours := old.Ledger(byHour)
	old.Stop()

	for engine, newDatabase := range databases {
		t.Run(engine, func(t *testing.T) {
			_, args := planArgs(t)
			g := rig.StartTollgate(t, withDatabase(args, newDatabase(t))...)
			for range 2 {
				g.MustAdmin("POST", "/restore", backup)
			}
			if _, got := g.Ledger(byHour); len(hours) == 0 || !slices.Equal(got, hours) {
				t.Errorf("the hours are\n%+v, want\n%+v", got, hours)
			}
			h.expectMoney(g)
		})
	}
}

func TestALedgerThatFormat2RestoredWithNoHistoryAddsUp(t *testing.T) {
	t.Parallel()
	args := []string{"--rules", rig.Write(t, "rules.yaml", planRules)}
	first := rig.StartRelease(t, format2Commit, args...)
	h := makeHistory(t, first, func() {})
	backup := first.MustAdmin("GET", "/export", "")

	args = withDatabase(args, databases["postgres"](t))
	second := rig.StartRelease(t, format2Commit, args...)
	second.MustAdmin("POST", "/restore", backup)
	h.light.spend(second, 1)
	second.WaitUntilBooked()
	second.Stop()
	rig.StartTollgate(t, args...).VerifyLedger()
}

func TestRequestsThatWereOpenUnderFormat2AreSettledOnce(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	c := newCustomer(t, old, "acme")
	c.grant(old, "default", 50)
	c.grant(old, "tokens", 500)
	settled := c.openStream(old)
	c.endStream(old, settled, 100)
	succeeds, fails := c.open(old, "", 90), c.open(old, "", 30)
	cheap, dear, abandoned := c.openStream(old), c.openStream(old), c.openStream(old)
	old.WaitUntilBooked()

	g := rig.StartTollgate(t, args...)
	afterTheMove := c.openStream(old)
	old.Stop()
	c.expectUsed(g, map[string]uint64{"streams": 2})
	for range 2 {
		c.end(g, succeeds, 200)
		c.end(g, fails, 503)
		c.endStream(g, settled, 100)
		c.endStream(g, cheap, 50)
		c.endStream(g, dear, 350)
		c.end(g, abandoned, 200)
		c.endStream(g, afterTheMove, 200)
	}
	c.expectBills(g, bill{90, 0, 0}, bill{900, 0, 0})
	c.expectUsed(g, map[string]uint64{"streams": 0, "monthly": 90, "quarterly": 90, "key:budget": 90, "burst": 120, "token_quota": 900})
	c.expectBalance(g, "default", 50)
	c.expectBalance(g, "tokens", 500)
	c.expectRoom(g, 100)
}

func TestARefundOfFormat2ReturnsWhatItsRequestSpent(t *testing.T) {
	t.Parallel()
	_, args := planArgs(t)
	args = withDatabase(args, rig.SQLiteURL(t))
	old := rig.StartRelease(t, format2Commit, args...)
	wasReset, prepaid := newCustomer(t, old, "was-reset"), newCustomer(t, old, "prepaid")
	wasReset.spend(old, 10)
	callAdmin(t, old, "PUT", "/accounts/was-reset/usage", `{"limit": "monthly", "used": 0}`)
	callAdmin(t, old, "PUT", "/accounts/prepaid", `{"tier": "prepaid"}`)
	prepaid.grant(old, "default", 100)
	afterReset := wasReset.open(old, "", 30)

	g := rig.StartTollgate(t, args...)
	prepaid.end(g, prepaid.open(old, "", 100), 503) // most likely before the old replica has written the cost
	g.WaitUntilBooked()
	wasReset.end(g, afterReset, 503)
	old.Stop()

	wasReset.expectBills(g, bill{10, 0, 0})
	wasReset.expectRoom(g, 140)
	prepaid.expectBills(g, bill{})
	prepaid.expectBalance(g, "default", 100)
	prepaid.expectRoom(g, 100)
}
