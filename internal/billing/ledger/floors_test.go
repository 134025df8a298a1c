package ledger_test

import (
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestQuotasAndCreditComeBackOnce(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "team", 1)
		f.addAccount("idle", "free", 31)
		f.grant("acme", "default", 50)
		f.spend("acme", 60, 60)
		f.spend("idle", 45)
		f.bookAll()

		f.emptyStore()
		f.spend("acme", 5)
		f.expectRemaining("acme", 25+40)
		f.expectRemaining("idle", 5)
		f.bookAll()
		f.expectRows(ledger.Query{Account: "acme"}, "acme default 01-01..02-01 3/0 125=100+25+0")

		// What has ended stays ended.
		f.clock.Set(date("2028-02-01"))
		f.emptyStore()
		f.bookAll()
		f.expectRemaining("acme", 100+25+40)
		f.expectRemaining("idle", 50)
	})
}

func TestAQuotaThatComesBackEndsWhenItWouldHave(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	f.spend("acme", 45)
	f.change("acme", accounts.AccountChange{BillingDay: accounts.Set(new(11))})
	f.emptyStore()
	f.bookAll()
	f.clock.Set(date("2028-02-10"))
	f.expectRemaining("acme", 5)
	f.clock.Set(date("2028-02-11"))
	f.expectRemaining("acme", 50)
}

func TestCostsOfAnOutageCountOnTopOfAllOthers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "large", 1)
	all := f.replicas
	for n, cost := range []uint64{20, 30, 10} {
		f.replicas, f.store.down = all[n:n+1], n > 0
		f.spend("acme", cost)
	}
	f.store.down = false

	// Only the store has the 20, only the ledger the 30, and only the last replica the 10.
	rig.Must(f, all[1].ledger.Flush(f.Context()))
	rig.Must(f, all[2].ledger.RollUp(f.Context()))
	const presumedOfTheOthers = 2 * 10
	f.expectRemaining("acme", 320-20-30-10-presumedOfTheOthers)
}

func TestAResetStaysMade(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "free", 1)
		f.spend("acme", 45)
		f.setUsage("acme", 10)
		f.spend("acme", 3)
		f.bookAll()
		f.expectRemaining("acme", 37)
		f.emptyStore()
		f.bookAll()
		f.expectRemaining("acme", 37)
		f.expectRows(current, "acme default 01-01..02-01 2/0 48=48+0+0")
	})
}

func TestACostFromBeforeAResetThatIsBookedAfterItStaysForgiven(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	all := f.replicas
	f.replicas = all[:1]
	f.spend("acme", 45)
	f.replicas = all[1:]
	f.spend("acme", 1)
	f.setUsage("acme", 0)
	f.replicas = all
	f.bookAll()
	f.expectRemaining("acme", 50)
	f.expectRows(current, "acme default 01-01..02-01 2/0 46=46+0+0")
}

func TestWhatWasAdmittedInAnOutageIsInTheLedgerAndCountsOnce(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "free", 1)
		f.spend("acme", 10)
		f.store.down = true
		f.spend("acme", 2, 3, 4)
		f.bookAll()
		f.expectRows(current, "acme default 01-01..02-01 4/0 19=19+0+0")

		f.store.down = false
		for _, r := range f.replicas {
			r.fallback.Flush()
		}
		f.expectRemaining("acme", 31)
		f.emptyStore()
		f.bookAll()
		f.expectRemaining("acme", 31)
	})
}

func TestAReplicaWithItsOwnStoreStartsWithEveryQuota(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.addAccount("acme", "prepaid", 1)
		f.grant("acme", "default", 100)
		f.spend("acme", 30)
		f.clock.Set(date("2028-02-02"))
		f.spend("acme", 20)
		for _, r := range f.replicas {
			rig.Must(f, r.ledger.Close())
		}
		f.emptyStore()
		f.replicas = []*replica{f.newReplica(func(*ledger.Options) {})}
		f.expectRemaining("acme", 50)
	})
}
