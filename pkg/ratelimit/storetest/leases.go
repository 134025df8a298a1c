package storetest

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

func concurrent(size uint64, lease time.Duration) ratelimit.Limit {
	return ratelimit.Limit{Algorithm: ratelimit.Concurrent, Size: size, Lease: lease}
}

// take spends a charge that must fit, and returns the charge that gives it back.
func (c *client) take(spend ratelimit.Charge) ratelimit.Charge {
	c.t.Helper()
	result := Spend(c.t.Context(), c.t, c.store, spend)[0]
	if !result.Charged {
		c.t.Fatalf("%v refused a cost of %d", spend.Limit, spend.Cost)
	}
	return spend.Undo(result)
}

var leaseTests = map[string]func(*client){
	"a lease is held until it is given back": func(c *client) {
		stream := charge("a", concurrent(2, time.Minute), 1)
		first := c.take(stream)
		c.clock.Advance(5 * sec)
		c.expect(0, []uint64{0}, stream)
		c.expect(sec, []uint64{0}, stream)
		c.expect(0, []uint64{1}, first)
		c.expect(0, []uint64{0}, stream)
	},
	"a lease that is not given back ends, at most a hundredth late": func(c *client) {
		stream := charge("a", concurrent(1, 100*sec), 1)
		c.clock.Advance(ms)
		c.take(stream)
		c.clock.Advance(100*sec - ms)
		c.expect(sec, []uint64{0}, stream)
		c.clock.Advance(700 * ms)
		c.expect(sec, []uint64{0}, stream)
		c.clock.Advance(300 * ms)
		c.expect(0, []uint64{0}, stream)
	},
	"giving back a lease that has ended frees no other": func(c *client) {
		stream := charge("a", concurrent(1, time.Minute), 1)
		late := c.take(stream)
		c.clock.Advance(time.Minute)
		c.take(stream)
		c.expect(0, []uint64{0}, late)
		c.expect(sec, []uint64{0}, stream)
	},
	"leases outlast a change of size and length": func(c *client) {
		before := c.take(charge("a", concurrent(2, time.Hour), 1))
		after := charge("a", concurrent(1, sec), 1)
		c.clock.Advance(time.Minute)
		c.expect(sec, []uint64{0}, after)
		c.expect(0, []uint64{2}, before)
		c.expect(0, []uint64{0}, after)
	},
	"a refused request takes no lease, and one without a lease spends nothing": func(c *client) {
		stream, rate := charge("a", concurrent(1, time.Hour), 1), charge("b", fixed(1, 1, ratelimit.Minute), 1)
		release := c.take(stream)
		c.expect(sec, []uint64{0, 1}, stream, rate)
		c.expect(0, []uint64{1, 0}, release, rate)
		c.expect(time.Minute, []uint64{1, 0}, stream, rate)
		c.expect(0, []uint64{0}, stream)
	},
	"no lease is ever free in a limit of 0": func(c *client) {
		c.expect(ratelimit.Never, []uint64{0}, charge("a", concurrent(0, time.Hour), 1))
	},
}

func reserve(key string, limit ratelimit.Limit, cost uint64) ratelimit.Charge {
	c := charge(key, limit, cost)
	c.Reserve = true
	return c
}

var reserveTests = map[string]func(*client){
	"a reserve is admitted while anything remains, and taken in full": func(c *client) {
		quota, rate := reserve("a", fixed(101, 1, ratelimit.Day), 100), reserve("b", tokenBucket(10, 1), 25)
		c.expect(0, []uint64{1}, quota)
		c.expect(0, []uint64{0, 0}, quota, rate)
		c.expect(day, []uint64{0}, quota)
		c.expect(16*sec, []uint64{0}, rate)
	},
	"a reserve does not refuse its own request through a count that it shares": func(c *client) {
		quota, smaller := reserve("a", fixed(1000, 1, ratelimit.Day), 100), reserve("a", fixed(50, 1, ratelimit.Day), 100)
		smaller.AlreadyCounted = true
		c.expect(0, []uint64{900, 0}, quota, smaller)
		c.expect(day, []uint64{900, 0}, quota, smaller)
	},
	"a late cost does not bring back a bucket's former size and rate": func(c *client) {
		inGroup := func(name string, limit ratelimit.Limit, cost uint64) ratelimit.Charge {
			spend := charge("a", limit, cost)
			spend.Group = &ratelimit.Group{}
			spend.Place = spend.Group.AddBucket(name, &limit)
			return spend
		}
		late := inGroup("fast", tokenBucket(1000, 1000), 10)
		late.Group, late.Overdraft = ratelimit.FormerGroup(late.Group.Buckets()), ratelimit.AlwaysOverdraw
		c.expect(0, []uint64{20}, inGroup("slow", tokenBucket(100, 1), 80))
		c.take(late)
		c.clock.Advance(sec)
		c.expect(0, []uint64{11}, inGroup("slow", tokenBucket(100, 1), 0))
	},
	"part of a reserve is given back, but only to its own period": func(c *client) {
		quota := reserve("a", fixed(1000, 1, ratelimit.Day), 100)
		early, late := c.take(quota), c.take(quota)
		early.Cost = 70
		c.expect(0, []uint64{870}, early)
		c.clock.Advance(day)
		c.expect(0, []uint64{900}, quota)
		c.expect(0, []uint64{900}, late)
	},
}
