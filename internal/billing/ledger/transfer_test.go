package ledger_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/transfer"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func (r *replica) stored() transfer.Stored {
	return transfer.Stored{Registry: r.registry, Ledger: r.ledger, Usages: r.usages}
}

func TestABackupMovesTheLedgerToAnotherEngineAndReturnsNoSpentCredit(t *testing.T) {
	t.Parallel()
	from := newFleet(t, sqlite(t), date("2028-01-10"))
	from.addAccount("acme", "team", 1)
	from.addAccount("globex", "free", 20)
	from.grant("acme", "default", 50)
	from.spend("acme", 130)
	from.spend("globex", 7)
	from.bookAll()
	var backup strings.Builder
	rig.Must(t, transfer.Export(t.Context(), from.next().stored(), true, &backup))

	to := newFleet(t, postgres(t), date("2028-01-25"))
	damaged := strings.Replace(backup.String(), `"team",1,0,130`, `"team",1,0,"130"`, 1)
	_, err := transfer.Restore(t.Context(), to.next().stored(), strings.NewReader(damaged), transfer.RestoreOptions{})
	if err == nil || !strings.Contains(err.Error(), "nothing was restored") {
		t.Errorf("a damaged backup got %v", err)
	}
	for range 2 {
		_, err = transfer.Restore(t.Context(), to.next().stored(), strings.NewReader(backup.String()), transfer.RestoreOptions{})
		rig.Must(t, err)
	}
	to.syncAccounts()
	to.bookAll()
	to.expectRemaining("acme", 20+40)
	to.expectRows(allPeriods, "acme default 01-01..02-01 1/0 130=100+30+0", "globex default 12-20..01-20 1/0 7=7+0+0 closed")
	to.expectRows(ledger.Query{Account: "acme", Step: ledger.ByHour}, "acme default 01-10..01-10 1/0 130")
}

func (f *fleet) importCSV(text string, update bool) (accounts.ImportResult, error) {
	defer f.syncAccounts()
	return transfer.Import(f.Context(), f.next().stored(), "api", strings.NewReader(text), transfer.ImportOptions{Update: update})
}

func TestAnImportBringsTheUsageSoFar(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		file := "account,tier,key,Quota Used,quota_name\r\nacme,free," + keyOf("acme") + ",45,calls\r\nglobex,open,,\"1,200\",\r\n"
		result, err := f.importCSV(file, false)
		rig.Must(f, err)
		f.expectRemaining("acme", 5)
		f.spend("acme", 2)
		f.bookAll()
		f.expectRows(current, "acme default 01-01..02-01 1/0 2=2+0+0")

		_, err = f.importCSV(file, true)
		rig.Must(f, err)
		f.emptyStore()
		f.bookAll()
		f.expectRemaining("acme", 3)

		// The same file in the next period fills nothing.
		f.clock.Set(date("2028-02-02"))
		again, err := f.importCSV(file, false)
		rig.Must(f, err)
		f.expectRemaining("acme", 50)
		if result.UsageSet != 1 || again.UsageSet != 0 || again.UsageSkipped != 1 {
			f.Errorf("got %+v, and then %+v", result, again)
		}
	})
}

func TestAnImportRefusesUsageThatItCannotPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	for rows, field := range map[string]string{
		"a,free,5,":                      "quota_name",
		"a,free,5,cals":                  "quota_name",
		"a,free,-5,calls":                "quota_used",
		"a,free,1.500,calls":             "quota_used",
		"a,free,5,calls\na,free,6,calls": "quota_used",
	} {
		_, err := f.importCSV("account,tier,quota_used,quota_name\n"+rows, false)
		if refusal, ok := errors.AsType[*apierror.Error](err); !ok || len(refusal.Rows) != 1 || refusal.Rows[0].Field != field {
			t.Errorf("%q got %+v", rows, refusal)
		}
	}
}
