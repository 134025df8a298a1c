package ledger_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

var mergeSeeds = flag.Uint64("merge-seeds", 4, "play this many stories of backups")

// In the model, a database is a set of calls. A dump copies the set, and a restore is the union.

type modelCall struct {
	id   int
	bill modelBill
	sums ledger.Sums
}

// modelBill names an account's period.
type modelBill struct {
	account string
	month   time.Month
}

type callSet map[modelCall]bool

func (s callSet) sums() map[modelBill]ledger.Sums {
	all := map[modelBill]ledger.Sums{}
	for c := range s {
		sum := all[c.bill]
		all[c.bill] = ledger.Sums{Requests: sum.Requests + c.sums.Requests, Refused: sum.Refused + c.sums.Refused, Cost: sum.Cost + c.sums.Cost}
	}
	return all
}

// addsTo reports whether the set has a call that another lacks, in one of some bills.
func (s callSet) addsTo(other callSet, bills map[modelBill]bool) bool {
	for c := range s {
		if bills[c.bill] && !other[c] {
			return true
		}
	}
	return false
}

// site is a database with its replicas, and the calls that it should have.
type site struct {
	*fleet
	calls callSet
}

// siteCopy is a backup or a dump.
type siteCopy struct {
	calls  callSet
	closed map[modelBill]bool
	backup string
	dump   dump
}

const modelCredit = 100_000

// check compares a site's bills with the model, and returns those that are closed.
func (s *site) check() (closed map[modelBill]bool) {
	s.Helper()
	s.bookAll()
	got, closed := map[modelBill]ledger.Sums{}, map[modelBill]bool{}
	for _, row := range s.rows(allPeriods) {
		bill := modelBill{row.Account, row.Start.Month()}
		got[bill] = row.Sums
		if row.Closed {
			closed[bill] = true
		}
		passesCap := row.Overage > 40 || row.Overage < 0
		if passesCap || row.Account == "prepaid" && row.FromCredit != row.Cost {
			s.Fatalf("the ledger has %s", spell(row))
		}
	}
	if want := s.calls.sums(); !maps.Equal(got, want) {
		s.Fatalf("the ledger has\n%v, want\n%v", got, want)
	}
	if events := s.events(webhooks.PeriodClosed); events != len(closed) {
		s.Fatalf("%d closed periods have %d events", len(closed), events)
	}
	return closed
}

func TestDatabasesThatForkAndMergeHaveEachCallOnce(t *testing.T) {
	t.Parallel()
	for seed := range *mergeSeeds {
		engine := sqlite
		if seed%4 == 3 {
			engine = postgres
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playMerges(t, rand.New(rand.NewPCG(seed, 0)), engine) })
	}
}

func playMerges(t *testing.T, random *rand.Rand, engine newDatabase) {
	tiers := []string{"open", "team", "prepaid"}
	first := newFleet(t, engine(t), date("2028-01-29"))
	for _, tier := range tiers {
		first.addAccount(tier, tier, 1)
	}
	first.grant("prepaid", "default", modelCredit)
	first.grant("team", "default", 20)
	sites := []*site{{first, callSet{}}, {first.twin(engine(t)), callSet{}}, {first.twin(engine(t)), callSet{}}}
	if sharesStore := random.IntN(2) == 0; sharesStore {
		sites[1].store.Memory = first.store.Memory
	}
	backups, dumps := []siteCopy{{backup: first.backup()}}, []siteCopy{{calls: callSet{}, dump: first.dump()}}

	for step := range 100 {
		s := sites[random.IntN(len(sites))]
		switch roll := random.IntN(20); {
		case roll < 8:
			account, cost := tiers[random.IntN(len(tiers))], 1+random.Int64N(60)
			c := modelCall{step, modelBill{account, s.clock.Now().Month()}, ledger.Sums{Requests: 1, Cost: cost}}
			switch d := s.call(account, descriptors.DefaultScope, uint64(cost)); {
			case d.Refused():
				c.sums = ledger.Sums{Refused: 1}
			case roll == 0 && d.Receipt != "":
				s.report(d.Receipt, 503, 0)
				c.sums.Cost = 0
			}
			s.flush()
			s.calls[c] = true
		case roll < 10:
			s.clock.Advance(time.Duration(1+random.IntN(16)) * time.Hour)
			s.check()
		case roll < 11:
			s.restart()
		case roll < 13:
			dumps = append(dumps, siteCopy{calls: maps.Clone(s.calls), dump: s.dump()})
		case roll < 14:
			older := dumps[random.IntN(len(dumps))]
			s.flush() // a dump that lacks nothing of a running replica's is no fork to it
			s.load(older.dump)
			s.calls = maps.Clone(older.calls)
			if random.IntN(2) == 0 {
				s.restart()
			}
		case roll < 17:
			backups = append(backups, siteCopy{calls: maps.Clone(s.calls), closed: s.check(), backup: s.backup()})
		default:
			theirs := backups[max(random.IntN(len(backups)), random.IntN(len(backups)))]
			if theirs.calls.addsTo(s.calls, s.check()) || s.calls.addsTo(theirs.calls, theirs.closed) {
				s.expectConflict(theirs.backup, "the period is closed")
				continue
			}
			s.restore(theirs.backup)
			maps.Copy(s.calls, theirs.calls)
			s.check()
		}
	}
	for _, s := range sites {
		s.check()
		s.expectToAddUp()
	}
}
