package ledger_test

import (
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
)

func (f *fleet) moveBillingDay(account string, day int) {
	f.Helper()
	f.change(account, accounts.AccountChange{BillingDay: accounts.Set(&day)})
}

func TestAMovedBillingDayDoesNotBringTheLastPeriodsCountBack(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.passMidnight("2029-01-10")
		f.addAccount("acme", "free", 28)
		f.spend("acme", 50)
		f.passMidnight("2029-01-29")
		f.bookAll()

		f.moveBillingDay("acme", 1)
		f.expectRemaining("acme", 50)
		f.spend("acme", 20)
		f.passMidnight("2029-02-28")
		f.expectRemaining("acme", 30)
		f.bookAll()
		f.expectRows(allPeriods, "acme default 12-28..01-28 1/0 50=50+0+0 closed", "acme default 01-28..03-01 1/0 20=20+0+0")
		f.passMidnight("2029-03-01")
		f.expectRemaining("acme", 50)
	})
}

func TestAnIdleAccountsPeriodKeepsItsStartThroughEveryMove(t *testing.T) {
	onEachEngine(t, func(f *fleet) {
		f.passMidnight("2028-12-10")
		f.addAccount("acme", "free", 31)
		f.spend("acme", 50)
		f.passMidnight("2029-02-10")
		f.bookAll()

		f.moveBillingDay("acme", 15)
		f.spend("acme", 20)
		f.bookAll()
		f.expectRows(current, "acme default 01-31..03-15 1/0 20=20+0+0")

		f.passMidnight("2029-03-05")
		f.moveBillingDay("acme", 15)
		f.expectRows(current, "acme default 01-31..03-15 1/0 20=20+0+0")
		f.moveBillingDay("acme", 20)
		f.passMidnight("2029-03-19")
		f.emptyStore()
		f.expectRemaining("acme", 30)
		f.bookAll()
		f.expectRows(current, "acme default 01-31..03-20 1/0 20=20+0+0")
		f.passMidnight("2029-03-20")
		f.expectRemaining("acme", 50)
	})
}

func TestAnIdleAccountsQuotaLastsAsLongAsAPeriodThatGrowsTwice(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sqlite(t), date("2028-01-10"))
	f.addAccount("acme", "free", 1)
	f.spend("acme", 45)
	moves := map[string]int{"2028-01-20": 25, "2028-02-20": 24}
	for today := date("2028-01-11"); today.Before(date("2028-03-24")); today = today.AddDate(0, 0, 1) {
		f.passMidnight(today.Format(time.DateOnly))
		f.bookAll()
		if day, isMoved := moves[today.Format(time.DateOnly)]; isMoved {
			f.change("acme", accounts.AccountChange{BillingDay: accounts.Set(&day)})
		}
	}
	f.replicas = []*replica{f.newReplica(func(*ledger.Options) {})}
	f.expectRemaining("acme", 5)
	f.passMidnight("2028-03-24")
	f.expectRemaining("acme", 50)
}
