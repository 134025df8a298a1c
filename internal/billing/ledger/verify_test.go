package ledger_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// verify checks all accounts on a replica, two to a call. It returns their number, and each finding as "account check".
func (f *fleet) verify(r *replica) (checked int, findings []string) {
	f.Helper()
	for query := (ledger.VerifyQuery{Limit: 2}); ; {
		part, err := r.ledger.Verify(f.Context(), r.usages, query)
		rig.Must(f, err)
		checked += part.Accounts
		for _, finding := range part.Findings {
			f.Logf("%+v", finding)
			findings = append(findings, finding.Account+" "+string(finding.Check))
		}
		if query.After = part.Next; part.Next == "" {
			return checked, findings
		}
	}
}

func (f *fleet) expectFindings(when string, want ...string) {
	f.Helper()
	if _, got := f.verify(f.replicas[0]); !slices.Equal(got, want) {
		f.Errorf("%s: found %q, want %q", when, got, want)
	}
}

func (f *fleet) exec(statement string) {
	f.Helper()
	rig.Must(f, f.replicas[0].db.Exec(f.Context(), statement))
}

// damage changes a table with a statement that has a %s for its name, expects some findings, and puts the rows back.
func (f *fleet) damage(table, statement string, want ...string) {
	f.Helper()
	table = "tollgate_" + table
	var columns []string
	rig.Must(f, f.replicas[0].db.Query(f.Context(), "SELECT * FROM "+table+" LIMIT 1", nil, func(row *sql.Rows) (err error) {
		columns, err = row.Columns()
		return err
	}))
	isGenerated := func(column string) bool { return column == "version_group" }
	stored := strings.Join(slices.DeleteFunc(columns, isGenerated), ", ")
	f.exec("CREATE TABLE kept AS SELECT " + stored + " FROM " + table)
	f.exec(fmt.Sprintf(statement, table))
	for range 2 { // the first check must have corrected nothing
		f.expectFindings(fmt.Sprintf(statement, table), want...)
	}
	f.exec("DELETE FROM " + table)
	f.exec("INSERT INTO " + table + " (" + stored + ") SELECT * FROM kept")
	f.exec("DROP TABLE kept")
}

// billTwoMonths gives acme a closed and an open period, each with credit and overage. Its neighbours use less.
func (f *fleet) billTwoMonths() {
	for _, id := range []string{"abel", "acme", "idle", "zed"} {
		f.addAccount(id, "team", 1)
	}
	for _, today := range []string{"2028-01-20", "2028-02-03"} {
		f.clock.Set(date(today))
		f.bookAll()
		f.grant("acme", "default", 30)
		f.spend("acme", 100, 30)
		f.clock.Advance(time.Hour)
		f.spend("acme", 10)
		f.call("acme", "default", 100)
		f.spend("abel", 1)
		f.spend("zed", 2)
		f.bookAll()
	}
}

func TestVerifyFindsEachDamagedRow(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.billTwoMonths()
		if checked, findings := f.verify(f.next()); checked != 4 || findings != nil {
			f.Fatalf("%d accounts of a sound ledger have %q", checked, findings)
		}
		const acme, closed = " WHERE account = 'acme'", " WHERE account = 'acme' AND closed"
		f.damage("ledger_hours", "UPDATE %s SET cost = cost + 1"+acme, "acme hours")
		f.damage("ledger_hours", "UPDATE %s SET key_id = 'other'"+acme, "acme hours")
		f.damage("ledger_hours", "DELETE FROM %s WHERE refused > 0", "acme hours")
		f.damage("ledger_hours", "UPDATE %s SET domain = 'lost' WHERE account = 'zed'", "zed hours", "zed hours")
		f.damage("ledger_days", "UPDATE %s SET requests = requests - 1"+acme, "acme days", "acme hours")
		f.damage("ledger_days", "DELETE FROM %s WHERE account <> 'acme'", "abel days", "abel hours", "zed days", "zed hours")
		f.damage("ledger_periods", "UPDATE %s SET cost = cost + 1"+closed, "acme days")
		f.damage("ledger_periods", "UPDATE %s SET refused = 0"+closed, "acme days")
		f.damage("ledger_periods", "DELETE FROM %s WHERE account = 'zed'", "zed days")
		f.damage("ledger_periods", "UPDATE %s SET end_micros = end_micros + 86400000000"+closed, "acme periods")
		f.damage("ledger_periods", "UPDATE %s SET overage = overage + 1"+closed, "acme quotas")
		f.damage("ledger_periods", "UPDATE %s SET overage = 0"+closed, "acme quotas")
		f.damage("ledger_periods", "UPDATE %s SET from_credit = 29"+closed, "acme credit", "acme quotas")
		f.damage("ledger_quotas", "UPDATE %s SET credit_added = credit_added + 1"+acme, "acme quotas")
		f.damage("ledger_quotas", "UPDATE %s SET max_overage = 9"+acme, "acme quotas")
		f.damage("ledger_spent", "UPDATE %s SET credit_added = 59", "acme credit", "acme store")
		f.damage("ledger_spent", "UPDATE %s SET credit_added = 61", "acme balance", "acme credit")
		f.damage("ledger_spent", "DELETE FROM %s", "acme credit", "acme store")
		f.damage("grants", "UPDATE %s SET amount = 31", "acme balance")
		f.damage("grants", "DELETE FROM %s", "acme balance")
		f.expectFindings("with all rows put back")
	})
}

func TestVerifyListsWhatTheLedgerMissedAndLeavesTheStoreAsItIs(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.billTwoMonths()
		killed := f.newReplica(func(*ledger.Options) {})
		f.on([]*replica{killed}, func() { f.spend("idle", 5) })
		// This cost is only on its way.
		f.on(f.replicas[:1], func() { f.spend("zed", 5) })
		r := f.replicas[0]
		found, err := r.ledger.Verify(f.Context(), r.usages, ledger.VerifyQuery{})
		rig.Must(f, err)
		want := ledger.Finding{
			Domain: "api", Account: "idle", Scope: "default", Check: ledger.CheckStore,
			Detail: "with the store's count, 5 is used in the window from 2028-02-01; the ledger has 0",
		}
		if found.Off != 0 || found.Missed != 1 || !slices.Equal(found.Findings, []ledger.Finding{want}) {
			f.Errorf("found %+v", found)
		}

		f.emptyStore()
		f.expectFindings("with an empty store")
		stored, err := r.usages.StoredCounts(f.Context(), "api", []string{"acme"})
		if err != nil || stored["acme"][0].Net().Total() != 0 {
			f.Errorf("the check has left %+v in the store, %v", stored, err)
		}

		f.store.down = true
		found, err = r.ledger.Verify(f.Context(), r.usages, ledger.VerifyQuery{})
		if err != nil || found.Accounts != 4 || found.Off != 0 || found.StoreError == "" {
			f.Errorf("with the store down it found %+v, %v", found, err)
		}
	})
}

func TestVerifyRaisesNoAlarmAsRowsArePruned(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.billTwoMonths()
		f.change("acme", accounts.AccountChange{BillingDay: accounts.Set(new(15))})
		_, err := f.next().registry.Accounts.Delete(f.Context(), "api", "zed", "")
		rig.Must(f, err)
		f.syncAccounts()
		// The replicas that verify would keep all rows for longer than this one does.
		pruner := f.newReplica(func(o *ledger.Options) { o.Retention = ledger.Retention{HourlyDays: 2, DailyMonths: 6} })
		for range 16 {
			f.clock.Advance(20 * 24 * time.Hour)
			f.bookAll()
			f.grant("acme", "default", 5)
			f.call("acme", "default", 110)
			f.bookAll()
			rig.Must(f, pruner.ledger.Prune(f.Context()))
			f.expectFindings("on " + f.clock.Now().String())
		}
		if first := f.rows(ledger.Query{Step: ledger.ByPeriod, Account: "acme"})[0]; first.Start.Before(date("2028-05-01")) {
			f.Errorf("the period from %v was not pruned", first.Start)
		}
		const open = " WHERE account = 'acme' AND NOT closed"
		f.damage("ledger_periods", "UPDATE %s SET cost = cost + 1"+open, "acme days")
		f.damage("ledger_periods", "UPDATE %s SET from_credit = from_credit + 1000, overage = overage + 100"+open, "acme credit", "acme quotas")
	})
}

func TestVerifyRaisesNoAlarmOnceAnOldDebtOrALateRefundHasLostItsPeriod(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-31").Add(23*time.Hour))
	f.addAccount("debtor", "team", 1)
	f.addAccount("refunded", "team", 1)
	f.report(f.call("debtor", "tokens", 0).Receipt, 200, 150)
	receipt := f.call("refunded", "default", 130).Receipt
	f.clock.Advance(2 * time.Hour)
	f.bookAll()
	f.report(receipt, 503, 0)
	f.bookAll()

	f.clock.Set(date("2030-03-10"))
	f.grant("debtor", "tokens", 100)
	f.bookAll()
	rig.Must(t, f.next().ledger.Prune(t.Context()))
	f.expectRows(ledger.Query{Step: ledger.ByPeriod}, "refunded default 02-01..03-01 0/0 -130=-100+0+-30 closed")
	if debt := f.balance("debtor", "tokens").Spent; debt != 10 {
		t.Errorf("the debt was %d", debt)
	}
	f.expectFindings("after 25 months")
}

func TestVerifyRaisesNoAlarmAfterARestore(t *testing.T) {
	t.Parallel()
	from := newFleet(t, sqlite(t), date("2028-01-10"))
	from.billTwoMonths()
	from.clock.Set(date("2028-04-20"))
	from.bookAll()
	from.spend("acme", 105)
	from.bookAll()
	rig.Must(t, from.next().ledger.Prune(t.Context()))
	for _, hasHistory := range []bool{false, true} {
		var backup strings.Builder
		rig.Must(t, transfer.Export(t.Context(), from.next().stored(), hasHistory, &backup))
		to := newFleet(t, sqlite(t), from.clock.Now().Add(time.Minute))
		_, err := transfer.Restore(t.Context(), to.next().stored(), strings.NewReader(backup.String()), transfer.RestoreOptions{})
		rig.Must(t, err)
		to.syncAccounts()
		to.bookAll()
		to.spend("acme", 5)
		to.bookAll()
		to.expectFindings(fmt.Sprint("with history ", hasHistory))
		to.damage("ledger_periods", "UPDATE %s SET requests = 0 WHERE account = 'acme' AND NOT closed", "acme days")
	}
}

func TestVerifyRaisesNoAlarmUnderTraffic(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "prepaid", 1)
		checker := f.newReplica(func(*ledger.Options) {})
		var traffic sync.WaitGroup
		done := make(chan struct{})
		traffic.Go(func() {
			defer close(done)
			for range 40 {
				f.grant("acme", "default", 10)
				f.spend("acme", 3, 3)
				f.report(f.call("acme", "default", 3).Receipt, 503, 0)
				f.bookAll()
			}
		})
		defer traffic.Wait()
		for isDone := false; !isDone; {
			select {
			case <-done:
				isDone = true
			default:
			}
			found, err := checker.ledger.Verify(f.Context(), checker.usages, ledger.VerifyQuery{})
			if err != nil || found.Off > 0 {
				f.Fatalf("found %+v, %v", found, err)
			}
		}
	})
}
