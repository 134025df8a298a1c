package ledger_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestBatchesThatCannotBeReadAreSetAsideWhole(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		r := f.replicas[0]
		f.addAccount("acme", "team", 1)
		f.spend("acme", 1, 1, 1)
		rig.Must(f, r.ledger.Flush(f.Context()))
		var good []byte
		rig.Must(f, r.db.Scan(f.Context(), "SELECT entries FROM tollgate_ledger_batches", nil, &good))

		damaged := [][]byte{{}, []byte("text"), {0, 4, 1}, {0xff, 0xff, 0xff, 0xff, 0x0f}, good[:len(good)-1]}
		for at := range good {
			flipped := bytes.Clone(good)
			flipped[at] ^= 1
			damaged = append(damaged, flipped)
		}
		for i, entries := range damaged {
			rig.Must(f, r.db.Exec(f.Context(), "INSERT INTO tollgate_ledger_batches (run, sequence, entries) VALUES ('0', $1, $2)", i, entries))
		}

		f.clock.Set(date("2028-02-02"))
		f.bookAll()
		f.expectRows(previous, "acme default 01-01..02-01 3/0 3=3+0+0 closed")
		if got := r.ledger.Status().Unreadable; got != int64(len(damaged)) {
			f.Errorf("%d batches are set aside, want %d", got, len(damaged))
		}
	})
}

func TestARollUpCatchesUpWithMoreBatchesThanOneTransactionTakes(t *testing.T) {
	t.Parallel()
	f := newFleet(t, postgres(t), date("2028-01-10"))
	r := f.replicas[0]
	f.addAccount("acme", "open", 1)
	f.spend("acme", 1, 1, 1)
	rig.Must(f, r.ledger.Flush(f.Context()))
	const copies = ledger.MaxBatchesPerRollUp + 500
	rig.Must(f, r.db.Exec(f.Context(), `INSERT INTO tollgate_ledger_batches (run, sequence, entries)
		SELECT 'run ' || n % 3, n, entries FROM tollgate_ledger_batches, generate_series(1, $1) AS n`, copies))
	f.bookAll()
	if got := f.rows(current)[0].Cost; got != copies+3 {
		t.Errorf("the cost is %d, want %d", got, copies+3)
	}
}

// An update that stays on its page needs no vacuum. PostgreSQL counts those as HOT.
func TestABusyLedgerUpdatesItsRowsInPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t, postgres(t), date("2028-01-10"))
	f.replicas = f.replicas[:1]
	r := f.replicas[0]
	f.addAccount("acme", "prepaid", 1)
	f.grant("acme", "default", 1000)
	const rollUps = 100
	for range rollUps {
		f.spend("acme", 1)
		f.bookAll()
	}
	rig.Must(t, r.db.Close()) // a connection sends its counts as it ends

	db, err := database.Open(database.Options{URL: f.url})
	rig.Must(t, err)
	defer func() { _ = db.Close() }()
	type updates struct {
		All     int `db:"n_tup_upd"`
		InPlace int `db:"n_tup_hot_upd"`
	}
	for _, table := range []string{"hours", "days", "periods", "quotas", "spent"} {
		var got updates
		rig.Eventually(t, "PostgreSQL has counted the updates of "+table, func() bool {
			got, err = database.One[updates](t.Context(), &db.Session, "SELECT n_tup_upd, n_tup_hot_upd FROM pg_stat_user_tables WHERE relname = $1", "tollgate_ledger_"+table)
			return err == nil && got.All >= rollUps-1
		})
		if got.InPlace < got.All*8/10 {
			t.Errorf("%s: only %d of %d updates were in place", table, got.InPlace, got.All)
		}
	}
}

func TestALedgerThatIsNotLoadedYetDoesNotSetTheTime(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		r := f.replicas[0]
		f.addAccount("acme", "team", 1)
		exec := func(statement string) { rig.Must(f, r.db.Exec(f.Context(), statement)) }
		exec("CREATE TABLE dumped AS SELECT * FROM tollgate_ledger")
		exec("DELETE FROM tollgate_ledger")
		if err := r.ledger.RollUp(f.Context()); !errors.Is(err, database.ErrUnfinished) {
			f.Errorf("got the error %v", err)
		}
		f.spend("acme", 1, 1, 1)
		exec("INSERT INTO tollgate_ledger SELECT * FROM dumped")
		f.bookAll()
		f.expectRows(ledger.Query{Period: ledger.Current, Step: ledger.ByDay}, "acme default 01-10..01-11 3/0 3")
	})
}
