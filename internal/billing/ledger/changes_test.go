package ledger_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

func TestAMovedBillingDayBringsNoEndedQuotaBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-02-10"))
	f.addAccount("acme", "team", 1)
	f.spend("acme", 100)
	f.clock.Set(date("2028-03-05"))
	f.bookAll()

	f.change("acme", accounts.AccountChange{BillingDay: accounts.Set(new(11))})
	f.expectRemaining("acme", 140)
	f.emptyStore()
	f.bookAll()
	f.expectRemaining("acme", 140)

	f.spend("acme", 30)
	f.clock.Set(date("2028-03-12"))
	f.bookAll()
	f.expectRemaining("acme", 110)

	f.clock.Set(date("2028-04-05"))
	f.call("acme", "default", 1000)
	f.bookAll()
	f.expectRows(allPeriods, "acme default 02-01..03-01 1/0 100=100+0+0 closed", "acme default 03-01..04-11 1/1 30=30+0+0")
}

func TestAMoveFromAPlainQuotaToAPrepaidOneHasAllItsCredit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	f.spend("acme", 50)
	f.bookAll()

	f.change("acme", accounts.AccountChange{Tier: accounts.Set("prepaid")})
	f.grant("acme", "default", 30)
	f.expectRemaining("acme", 30)
	f.spend("acme", 30)
	f.bookAll()
	f.expectRows(current, "acme default 01-01..02-01 2/0 80=50+30+0")
}

func TestARefusalOnAReplicaThatLacksAGrantTurnsNoCreditIntoOverage(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "prepaid", 1)
	f.grant("acme", "default", 100)
	all := f.replicas
	late, others := all[:1], all[1:]

	f.replicas = late
	f.spend("acme", 100)
	f.replicas = others
	f.grant("acme", "default", 100)
	f.spend("acme", 30)
	f.bookAll()
	f.replicas = late
	if d := f.call("acme", "default", 1); !d.Refused() {
		t.Fatal("the late replica knows of the second grant")
	}

	f.replicas = all
	f.syncAccounts()
	f.bookAll()
	f.expectRows(current, "acme default 01-01..02-01 2/1 130=0+130+0")
}

func TestARefusalBeforeAResetForgivesNoCostAfterIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "team", 1)
	f.spend("acme", 100)
	f.bookAll()
	// The reset does not wait for a replica that has yet to append.
	others, busy := f.replicas, []*replica{f.newReplica(func(*ledger.Options) {})}

	f.replicas = busy
	f.call("acme", "default", 1000)
	f.clock.Advance(time.Millisecond)
	f.replicas = others
	f.setUsage("acme", 0)
	f.replicas = busy
	f.spend("acme", 120)
	f.bookAll()
	f.expectRows(current, "acme default 01-01..02-01 2/1 220=200+0+20")
}
