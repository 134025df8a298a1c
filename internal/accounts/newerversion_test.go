package accounts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// migrateFurther records a migration that this build does not have.
func (r *replica) migrateFurther() {
	r.t.Helper()
	r.exec(fmt.Sprintf("INSERT INTO tollgate_schema (version_id, is_applied) VALUES (%d, TRUE)", database.SchemaVersion+1))
}

func TestUnderANewerSchemaAReplicaFollowsButChangesNothing(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		r := start(t, e.newDatabase(t))
		other := r.another()
		other.put("acme", `{"tier": "pro"}`)
		other.addKey("acme", "secret")
		other.migrateFurther()
		before := other.contents()

		r.sync().expect(map[string]string{"secret": "acme/7"})
		r.expectChangesFail(notMade)
		_, err := r.tryPut("acme", `{"tier": "gold"}`)
		if !strings.Contains(err.Error(), "upgrade this replica") || !r.Live.Following() {
			t.Errorf("got %v, and following is %v", err, r.Live.Following())
		}
		expectSameLines(t, "the database", r.contents(), before)
	})
}

func TestAnImportIsNotMadeIfTheSchemaBecomesNewerWhileItIsOpen(t *testing.T) {
	t.Parallel()
	r := start(t, store{url: postgres(t)})
	pause := r.pauseBefore("tollgate_audit", "NEW.action = 'import'")
	imported := r.startImport("account,tier\nacme,pro")
	pause.waitUntilReached()
	r.migrateFurther()
	pause.resume()
	wantRefusal(t, <-imported, apierror.Unavailable, notMade)
	expectSameLines(t, "the database", r.contents(), nil)
}

func TestLimitsFromANewerVersionAreKeptAndApplyAsFarAsTheyAreUnderstood(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, e engine) {
		const limits = `[{"name":"daily","requests_per_unit":70,"unit":"day","from_the_future":true},{"name":"new","unheard_of":3}]`
		older := withOwnLimits(t, e.newDatabase(t))
		older.overrideFree(`[{"name":"daily","requests_per_unit":5,"unit":"day"}]`)
		backup := older.export()
		older.exec("UPDATE tollgate_accounts SET limits = '"+limits+"'", "UPDATE tollgate_tiers SET limits = '"+limits+"'")

		r := older.another()
		r.expect(map[string]string{acmeKey: "acme/70", "listed-key": "listed/70"})
		if log := r.log.String(); !strings.Contains(log, "upgrade this replica") || !strings.Contains(log, "account=acme") {
			t.Errorf("the log is %q", log)
		}

		r.put("acme", `{"billing_day": 5}`)
		rig.Must(t, <-r.startImport("account,tier,billing_day\nacme,pro,6"))
		r.NewTierCheck()(t.Context())
		_, err := r.tryRestore(backup, true)
		rig.Must(t, err)
		const refusal = "limits: a newer Tollgate stored them"
		for _, change := range []string{`{"tier": "free"}`, `{"limits": null}`, `{` + hugeDaily + `}`} {
			_, err := r.tryPut("acme", change)
			wantRefusal(t, err, apierror.Conflict, refusal)
		}
		_, err = r.Tiers.Revert(t.Context(), "api", "free", "")
		wantRefusal(t, err, apierror.Conflict, refusal)

		for _, table := range []string{"tollgate_accounts", "tollgate_tiers"} {
			if changed := r.count(table + " WHERE limits <> '" + limits + "'"); changed != 0 {
				t.Errorf("%d rows of %s have lost their limits", changed, table)
			}
		}
	})
}
