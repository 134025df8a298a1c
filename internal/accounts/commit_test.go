package accounts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const notMade = "the change was not made"

func TestAChangeWhoseCommitLosesItsReplyIsReportedAsMadeOnce(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.SharedPostgres(t).Addr)
	r := start(t, store{url: postgres(t)}.via(t, proxy.Addr))
	r.put("acme", `{"tier": "free"}`)
	// The NUL ends the statement, which tells it from "BEGIN ISOLATION LEVEL READ COMMITTED".
	const commit = "COMMIT\x00"
	proxy.CutNextReply(commit)
	issued, err := r.Keys.Add(t.Context(), "api", "acme", accounts.NewKey{})
	rig.Must(t, err)
	r.expect(map[string]string{issued.Secret: "acme/4"})
	proxy.CutNextReply(commit)
	result := r.importCSV(rig.NumberedAccounts("pro", 2))
	r.expect(map[string]string{rig.NumberedKey(1): "customer-1/7"})

	changes, keys := r.count("tollgate_changes"), r.count("tollgate_keys")
	if proxy.Cuts() != 2 || changes != 3 || keys != 3 || result.AccountsCreated != 2 {
		t.Errorf("after %d cuts there are %d changes and %d keys, and the import gave %+v", proxy.Cuts(), changes, keys, result)
	}
	r.expectCopyOfTables()
}

// expectChangesFail checks that a change and an import fail, with an error that starts as given.
func (r *replica) expectChangesFail(start string) {
	r.t.Helper()
	before := r.copied()
	wantRefusal(r.t, <-r.startPut("acme", `{"tier": "gold"}`), apierror.Unavailable, start)
	wantRefusal(r.t, <-r.startImport(rig.NumberedAccounts("pro", 2)), apierror.Unavailable, start)
	expectSameLines(r.t, "the copy after a failed change", r.copied(), before)
}

func TestAChangeThatFailsBeforeItsCommitIsNotMadeAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		before := r.contents()
		// The audit entries are written after the records.
		r.exec("ALTER TABLE tollgate_audit RENAME TO elsewhere")
		r.expectChangesFail(notMade)
		r.exec("ALTER TABLE elsewhere RENAME TO tollgate_audit")
		expectSameLines(t, "the database", r.sync().contents(), before)
	})
}

func TestACommitThatTheServerRefusesIsNotMade(t *testing.T) {
	t.Parallel()
	r := start(t, store{url: postgres(t)})
	r.exec("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'", atCommit+"refuse()")
	r.expectChangesFail(notMade)
	expectSameLines(t, "the database", r.sync().contents(), nil)
}

func TestADatabaseThatDiesInACommitMayHaveAppliedItAndKeysGoOnWorking(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t)
	r := start(t, store{url: server.NewDatabase(t)})
	r.put("acme", `{"tier": "free"}`)
	r.addKey("acme", "secret")
	r.put("debtor", `{"tier": "free"}`)
	unaware := r.another()
	r.put("debtor", `{"suspended": true}`)

	pause := r.pauseCommits()
	changed := r.startPut("acme", `{"tier": "pro"}`)
	pause.waitUntilReached()
	server.Kill()
	wantRefusal(t, <-changed, apierror.Unavailable, "the change may have been applied")
	r.expectChangesFail(notMade)
	r.expect(map[string]string{"secret": "acme/4"})
	if r.Live.Following() {
		t.Error("the replica says that it follows a database that is gone")
	}

	server.Restart()
	for _, each := range []*replica{r, unaware} {
		rig.Eventually(t, "the replica has a new connection", func() bool { return each.db.Exec(t.Context(), "SELECT 1") == nil })
	}
	if debtor := unaware.put("debtor", `{"billing_day": 5}`); !debtor.Suspended {
		t.Error("an edit after the restart lifted the suspension")
	}
	r.sync().expectCopyOfTables()
}

func TestAnEditThroughAReplicaThatIsBehindKeepsASuspension(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		r.put("acme", `{"tier": "free"}`)
		r.addKey("acme", "secret")
		editor, importer := r.another(), r.another()
		r.put("acme", `{"suspended": true}`)
		editor.put("acme", `{"billing_day": 5}`)
		rig.Must(t, <-importer.startImport("account,tier\nacme,pro"))
		if acme := r.sync().mustAccount("acme"); !acme.Suspended || acme.BillingDay != 5 || acme.Tier != "pro" {
			t.Errorf("got %s", asJSON(acme))
		}
	})
}

func TestAReplicaWhoseClockIsAYearFastStoresNothingWrong(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		now := clock.NewManual(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		r := start(t, e.newDatabase(t).on(now))
		_, err := r.Ranges.Put(t.Context(), "api", "10.0.0.0/8", accounts.RangeChange{Action: "deny", ExpiresAt: "2030-02-01"})
		rig.Must(t, err)
		r.put("acme", `{"tier": "pro", "tier_until": "2030-02-01", "next_tier": "free"}`)

		fastStore := r.store
		fastStore.replicaClock = func() time.Time { return now.Now().AddDate(1, 0, 0) }
		fast := start(t, fastStore)
		fast.putRange("192.0.2.1", "deny")
		fast.put("acme", `{"billing_day": 5}`)
		fast.importCSV("account,key\nacme," + keyA)
		fast.expectCopyOfTables()

		restored := start(t, e.newDatabase(t).on(now))
		_, err = restored.tryRestore(fast.export(), false)
		rig.Must(t, err)
		for _, each := range []*replica{r.sync(), restored} {
			each.expect(map[string]string{"10.0.0.1": "denied", keyA: "acme/7"})
		}
		if stored := strings.Join(r.contents(), "\n"); strings.Contains(stored, "2031-") || r.mustAccount("acme").UpdatedAt.Year() != 2030 {
			t.Errorf("the wrong time was stored: %s", stored)
		}
	})
}

func TestAStaleChangeToAnAccountIsRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		first := accounts.IfMatch(r.put("acme", `{"tier": "free"}`).ETag)
		behind := r.another()
		toPro := accounts.AccountChange{Tier: accounts.Set("pro")}
		r.put("acme", `{"tier": "gold"}`)
		// The account is as it was, but has been changed since.
		current := r.put("acme", `{"tier": "free"}`).ETag
		_, err := behind.Accounts.Put(t.Context(), "api", "acme", toPro, accounts.Conditions{IfMatch: first})
		wantRefusal(t, err, apierror.Stale, "If-Match: it has changed")
		_, err = behind.Accounts.Delete(t.Context(), "api", "acme", first)
		wantRefusal(t, err, apierror.Stale, "If-Match: it has changed")

		for _, header := range []string{current, "W/" + current, strings.Trim(current, `"`), `"other", ` + current, "*"} {
			if _, err := behind.Accounts.Put(t.Context(), "api", "acme", accounts.AccountChange{}, accounts.Conditions{IfMatch: accounts.IfMatch(header)}); err != nil {
				t.Errorf("%s: %v", header, err)
			}
		}

		_, err = r.Accounts.Delete(t.Context(), "api", "acme", accounts.IfMatch(current))
		rig.Must(t, err)
		for _, header := range []string{current, "*"} {
			_, err = behind.Accounts.Put(t.Context(), "api", "acme", toPro, accounts.Conditions{IfMatch: accounts.IfMatch(header)})
			wantRefusal(t, err, apierror.Stale, "If-Match: it has been deleted")
		}
	})
}

func TestOfTwoSavesOfOneTierAtOnceOneIsRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		read, err := r.Tiers.Get("api", "free")
		rig.Must(t, err)
		tag := accounts.IfMatch(read.ETag)
		save := func(through *replica, size int) <-chan error {
			limits := fmt.Appendf(nil, `{"name": "daily", "requests_per_unit": %d, "unit": "day"}`, size)
			return inBackground(func() error {
				_, err := through.Tiers.Override(t.Context(), "api", "free", accounts.TierOverride{Limits: limits}, tag)
				return err
			})
		}
		other := r.another()
		first, second := save(r, 50), save(other, 60)
		winner, refusal := "listed/50", <-second
		if err := <-first; err != nil {
			rig.Must(t, refusal)
			winner, refusal = "listed/60", err
		}
		wantRefusal(t, refusal, apierror.Stale, "If-Match: it has changed")
		_, err = r.Tiers.Revert(t.Context(), "api", "free", tag)
		wantRefusal(t, err, apierror.Stale, "If-Match: it has changed")
		r.expect(map[string]string{"listed-key": winner})
	})
}
