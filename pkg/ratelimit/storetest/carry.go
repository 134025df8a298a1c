package storetest

import (
	"math"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// carrying returns a charge on a limit of 100 a day, with a Carry.
func carrying(cost uint64, carry ratelimit.Carry) ratelimit.Charge {
	c := charge("carry", fixed(100, 1, ratelimit.Day), cost)
	c.Carry = &carry
	return c
}

var secondDay = ratelimit.TimeOf(Start.Add(day))

// credit is the Carry of a limit that includes 60 a day, and has 40 of credit
// on top. 5 of those are known to be spent on the first day.
var credit = ratelimit.Carry{Since: secondDay, Least: 5, Above: 65, Most: 35}

// expectUsed reads a charge's limit, and checks its Used.
func (c *client) expectUsed(want uint64, read ratelimit.Charge) {
	c.t.Helper()
	if got := c.read(read).Used; got != want {
		c.t.Fatalf("%d used, want %d", got, want)
	}
}

// read returns the result of a charge with its cost taken away.
func (c *client) read(read ratelimit.Charge) ratelimit.Result {
	c.t.Helper()
	read.Cost = 0
	return Spend(c.t.Context(), c.t, c.store, read)[0]
}

var carryTests = map[string]func(*client){
	"what a window used above a mark counts against the next": func(c *client) {
		c.expect(0, []uint64{20}, carrying(80, credit))
		c.clock.Advance(day)
		c.expect(0, []uint64{70}, carrying(10, credit))
		c.clock.Advance(12 * time.Hour) // it does not fade
		c.expect(12*time.Hour, []uint64{70}, carrying(71, credit))
		c.expect(0, []uint64{0}, carrying(70, credit))
		c.expect(12*time.Hour, []uint64{0}, carrying(1, credit))
		if result := c.read(carrying(0, credit)); result.Used != 80 || !result.WasEmpty {
			c.t.Fatalf("%d used and WasEmpty is %v, want 80 and true", result.Used, result.WasEmpty)
		}
	},
	"a carry is at least its least, and adds at most its most": func(c *client) {
		c.expect(0, []uint64{10}, carrying(90, credit))
		c.clock.Advance(day)
		c.expect(0, []uint64{95}, carrying(0, ratelimit.Carry{Since: secondDay, Least: 5, Above: 95, Most: 35}))
		c.expect(0, []uint64{92}, carrying(0, ratelimit.Carry{Since: secondDay, Least: 5, Most: 3}))
		c.expect(day, []uint64{0}, carrying(1, ratelimit.Carry{Since: secondDay, Least: math.MaxUint64, Most: math.MaxUint64}))
		c.expect(0, []uint64{99}, carrying(1, ratelimit.Carry{Since: secondDay, Above: math.MaxUint64, Most: 35}))
	},
	"only the window just before is carried": func(c *client) {
		c.expect(0, []uint64{0}, carrying(100, credit))
		c.clock.Advance(2 * day)
		c.expect(0, []uint64{94}, carrying(1, credit))
	},
	"nothing is carried to a window that starts before since": func(c *client) {
		late := credit
		late.Since++
		c.expect(0, []uint64{20}, carrying(80, late))
		c.clock.Advance(day + time.Hour)
		c.expect(0, []uint64{99}, carrying(1, late))
	},
	"an empty carry keeps the window before, and counts none of it": func(c *client) {
		c.expect(0, []uint64{20}, carrying(80, ratelimit.Carry{}))
		c.clock.Advance(day + 23*time.Hour)
		c.expect(0, []uint64{99}, carrying(1, ratelimit.Carry{}))
		c.expect(0, []uint64{98}, carrying(1, ratelimit.Carry{Least: 5, Most: 35}))
		c.expect(0, []uint64{78}, carrying(0, credit))
	},
	"a charge with no carry neither counts the window before nor forgets it": func(c *client) {
		c.expect(0, []uint64{20}, carrying(80, credit))
		c.clock.Advance(day)
		c.expect(0, []uint64{70}, carrying(10, credit))
		plain := carrying(90, credit)
		plain.Carry = nil
		c.expect(0, []uint64{0}, plain)
		plain.Op, plain.Cost = ratelimit.Set, 0
		c.expect(0, []uint64{100}, plain)
		c.expect(0, []uint64{80}, carrying(0, credit))
	},
	"a cap with no carry shares the count of a window that has one": func(c *client) {
		limit := charge("carry", fixed(90, 1, ratelimit.Day), 80)
		limit.AlreadyCounted = true
		c.expect(0, []uint64{20, 10}, carrying(80, credit), limit)
		c.clock.Advance(day + time.Hour)
		c.expect(0, []uint64{0, 10}, carrying(80, credit), limit)
	},
	"a reset or a refund gives back nothing that is carried": func(c *client) {
		c.expect(0, []uint64{20}, carrying(80, credit))
		c.clock.Advance(day)
		reset, refund := carrying(0, credit), carrying(50, credit)
		reset.Op, refund.Op = ratelimit.Set, ratelimit.Refund
		c.expect(0, []uint64{80}, reset)
		c.expect(0, []uint64{70}, carrying(10, credit))
		c.expect(0, []uint64{80}, refund)
	},
}
