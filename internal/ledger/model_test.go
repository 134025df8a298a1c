package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/ledger"
)

// plan is a tier of rulesText.
type plan struct {
	name             string
	size, maxOverage int64
	credit           bool
}

var plans = []plan{{"free", 50, 0, false}, {"team", 100, 40, true}, {"large", 300, 20, false}, {"prepaid", 0, 0, true}}

// modelScope is one scope of an account, as the docs describe it. It meets a cost one unit at a time.
type modelScope struct {
	granted, spent int64
	// periods has a row for each period with usage, by its start.
	periods map[time.Time]*ledger.Row
}

type modelAccount struct {
	id         string
	billingDay int
	plan       plan
	scopes     map[string]*modelScope
}

// billingDate returns the account's billing day in a month, or that month's last day.
func (a *modelAccount) billingDate(year int, month time.Month) time.Time {
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return time.Date(year, month, min(a.billingDay, lastDay), 0, 0, 0, 0, time.UTC)
}

func (a *modelAccount) rowAt(scope string, now time.Time) *ledger.Row {
	year, month, _ := now.Date()
	if a.billingDate(year, month).After(now) {
		month--
	}
	start, periods := a.billingDate(year, month), a.scopes[scope].periods
	if periods[start] == nil {
		periods[start] = &ledger.Row{Account: a.id, Scope: scope, Start: start, End: a.billingDate(year, month+1), Billing: &ledger.Billing{}}
	}
	return periods[start]
}

// room returns how much more the account may use in a period.
func (a *modelAccount) room(s *modelScope, row *ledger.Row) int64 {
	if !a.plan.credit && a.plan.maxOverage == 0 {
		return a.plan.size - row.Cost
	}
	room := max(0, a.plan.size-row.Included) + max(0, a.plan.maxOverage-row.Overage)
	if a.plan.credit {
		room += max(0, s.granted-s.spent)
	}
	return room
}

func (a *modelAccount) meet(s *modelScope, row *ledger.Row, cost int64) {
	isPaid := a.plan.credit || a.plan.maxOverage > 0
	for range cost {
		row.Cost++
		switch {
		case !isPaid || row.Included < a.plan.size:
			row.Included++
		case a.plan.credit && s.spent < s.granted:
			row.FromCredit++
			s.spent++
		default:
			row.Overage++
		}
	}
}

// modelRun plays random steps on a fleet and on the model.
type modelRun struct {
	*fleet
	dice     *rand.Rand
	accounts []*modelAccount
}

// request sends one request, and compares the decision. One in six fails in the backend, and is refunded.
func (m *modelRun) request(a *modelAccount, scope string) {
	cost, status := 1+m.dice.Int64N(30), http.StatusOK
	if m.dice.IntN(6) == 0 {
		status = http.StatusServiceUnavailable
	}
	needed, declared := cost, cost
	if scope == "tokens" {
		needed, declared = 1, 0
	}
	d := m.call(a.id, scope, uint64(declared))
	s, row := a.scopes[scope], a.rowAt(scope, m.clock.Now())
	if room := a.room(s, row); d.Refused() != (room < needed) {
		m.Fatalf("at %v, %s on %s has room for %d in %s, and a cost of %d got %q", m.clock.Now(), a.id, a.plan.name, room, scope, needed, d.Reason)
	}
	if d.Refused() {
		row.Refused++
		return
	}
	row.Requests++
	m.report(d.Receipt, status, uint64(cost))
	if status == http.StatusOK {
		a.meet(s, row, cost)
	}
}

// changeTier moves an account, once the replicas know what the old tier has included.
func (m *modelRun) changeTier(a *modelAccount) {
	m.settle()
	a.plan = plans[m.dice.IntN(len(plans))]
	m.change(a.id, accounts.AccountChange{Tier: accounts.Set(a.plan.name)})
}

func (m *modelRun) grantOrUndo(a *modelAccount, scope string) {
	s := a.scopes[scope]
	amount := 1 + m.dice.Int64N(150)
	if m.dice.IntN(5) == 0 && amount <= s.granted {
		amount = -amount
		m.settle() // what was spent before stays spent
	}
	m.grant(a.id, scope, amount)
	s.granted += amount
	m.settle()
}

// compare checks every period and every balance.
func (m *modelRun) compare() {
	var want []string
	for _, a := range m.accounts {
		for scope, s := range a.scopes {
			for _, row := range s.periods {
				row.Closed = !row.End.After(m.clock.Now())
				want = append(want, spell(*row))
			}
			if got := m.balance(a.id, scope); got != (ledger.Balance{Granted: s.granted, Spent: s.spent, Balance: s.granted - s.spent}) {
				m.Fatalf("%s has %+v in %s, want %d granted and %d spent", a.id, got, scope, s.granted, s.spent)
			}
		}
	}

	var got []string
	var periodCost, dayCost int64
	for _, row := range m.rows(allPeriods) {
		got, periodCost = append(got, spell(row)), periodCost+row.Cost
		if row.Included+row.FromCredit+row.Overage != row.Cost {
			m.Fatalf("the parts do not add up in %s", spell(row))
		}
	}
	for _, row := range m.rows(ledger.Query{From: date("2027-01-01")}) {
		dayCost += row.Cost
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || dayCost != periodCost {
		m.Fatalf("at %v the days cost %d and the periods %d. The ledger has\n%q, want\n%q", m.clock.Now(), dayCost, periodCost, got, want)
	}
}

// round plays the requests on both sides of a midnight, with no roll-up between them.
func (m *modelRun) round() {
	scopes := []string{"default", "tokens"}
	burst := func() {
		for range 40 {
			m.request(m.accounts[m.dice.IntN(len(m.accounts))], scopes[m.dice.IntN(2)])
		}
	}
	a := m.accounts[m.dice.IntN(len(m.accounts))]
	m.grantOrUndo(a, scopes[m.dice.IntN(2)])
	burst()
	if m.dice.IntN(2) == 0 {
		m.changeTier(a)
	}
	burst()
	m.clock.Advance(time.Duration(1+m.dice.IntN(12)) * 24 * time.Hour)
	burst()
	m.settle()
}

func TestMonthsOfUsageAgreeWithTheModel(t *testing.T) {
	for seed, engine := range []newDatabase{sqlite, postgres, postgres} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &modelRun{fleet: newFleet(t, engine(t), date("2027-12-20")), dice: rand.New(rand.NewPCG(uint64(seed), 17))}
			for i, billingDay := range []int{1, 29, 30, 31} {
				a := &modelAccount{id: fmt.Sprint("day-", billingDay), billingDay: billingDay, plan: plans[(seed+i)%len(plans)]}
				a.scopes = map[string]*modelScope{"default": {periods: map[time.Time]*ledger.Row{}}, "tokens": {periods: map[time.Time]*ledger.Row{}}}
				m.addAccount(a.id, a.plan.name, billingDay)
				m.accounts = append(m.accounts, a)
			}
			// 2028 is a leap year.
			for m.clock.Now().Before(date("2028-06-01")) {
				m.round()
				m.compare()
			}
		})
	}
}
