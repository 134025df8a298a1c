package storetest

import (
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// namedBucket is a bucket in a plan's list.
type namedBucket struct {
	name  string
	limit ratelimit.Limit
}

var (
	burstBucket  = namedBucket{"burst", tokenBucket(200, 1)}
	hourlyBucket = namedBucket{"hourly", tokenBucket(500, 0.1)}
	dailyBucket  = namedBucket{"daily", tokenBucket(1000, 0.01)}
)

// bucketCharges asks each bucket of one client's list for a cost.
func bucketCharges(cost uint64, buckets ...namedBucket) []ratelimit.Charge {
	group := &ratelimit.Group{}
	charges := make([]ratelimit.Charge, len(buckets))
	for i, b := range buckets {
		charges[i] = charge("buckets", b.limit, cost)
		charges[i].Group = group
		charges[i].Place = group.AddBucket(b.name, &b.limit)
	}
	return charges
}

// dailyCharges asks one client's daily windows, which share a count, for a cost.
func dailyCharges(cost uint64, sizes ...uint64) []ratelimit.Charge {
	charges := make([]ratelimit.Charge, len(sizes))
	for i, size := range sizes {
		charges[i] = charge("windows", fixed(size, 1, ratelimit.Day), cost)
		charges[i].AlreadyCounted = i > 0
	}
	return charges
}

// groupTests change a list of limits that share a key while it is in use.
var groupTests = map[string]func(*client){
	"a window added beside another starts from its count": func(c *client) {
		c.expect(0, []uint64{50_000}, dailyCharges(150_000, 200_000)...)
		c.expect(0, []uint64{10_000, 50_000}, dailyCharges(0, 160_000, 200_000)...)
		c.expect(0, []uint64{9_999, 49_999}, dailyCharges(1, 160_000, 200_000)...)
	},
	"each window that shares a count can refuse": func(c *client) {
		c.expect(0, []uint64{7, 2}, dailyCharges(3, 10, 5)...)
		c.expect(day, []uint64{7, 2}, dailyCharges(3, 10, 5)...)
		c.expect(day, []uint64{2, 7}, dailyCharges(3, 5, 10)...)
		c.expect(ratelimit.Never, []uint64{7, 2}, dailyCharges(6, 10, 5)...)
		c.expect(0, []uint64{5, 0}, dailyCharges(2, 10, 5)...)
	},
	"a bucket keeps its usage when another is put before it": func(c *client) {
		c.expect(0, []uint64{900}, bucketCharges(100, dailyBucket)...)
		c.expect(0, []uint64{200, 900}, bucketCharges(0, burstBucket, dailyBucket)...)
	},
	"reordered buckets keep their usage": func(c *client) {
		c.expect(0, []uint64{100, 900}, bucketCharges(100, burstBucket, dailyBucket)...)
		c.clock.Advance(100 * sec)
		c.expect(0, []uint64{901, 200}, bucketCharges(0, dailyBucket, burstBucket)...)
	},
	"reordered buckets with no names keep their usage": func(c *client) {
		quick, slow := namedBucket{limit: burstBucket.limit}, namedBucket{limit: dailyBucket.limit}
		c.expect(0, []uint64{100, 900}, bucketCharges(100, quick, slow)...)
		c.clock.Advance(100 * sec)
		c.expect(0, []uint64{901, 200}, bucketCharges(0, slow, quick)...)
	},
	"a renamed bucket keeps its usage": func(c *client) {
		c.expect(0, []uint64{400, 900}, bucketCharges(100, hourlyBucket, dailyBucket)...)
		c.clock.Advance(100 * sec)
		renamed := namedBucket{"per_hour", hourlyBucket.limit}
		c.expect(0, []uint64{901, 410}, bucketCharges(0, dailyBucket, renamed)...)
	},
	"a bucket that is taken out and put back keeps its usage": func(c *client) {
		c.expect(0, []uint64{100, 900}, bucketCharges(100, burstBucket, dailyBucket)...)
		c.expect(0, []uint64{99}, bucketCharges(1, burstBucket)...)
		c.clock.Advance(1000 * sec)
		c.expect(0, []uint64{199}, bucketCharges(1, burstBucket)...)
		c.expect(0, []uint64{199, 910}, bucketCharges(0, burstBucket, dailyBucket)...)
	},
	"an undo gives back to each bucket and once to a shared count": func(c *client) {
		charges := slices.Concat(bucketCharges(5, burstBucket, dailyBucket), dailyCharges(5, 10, 20))
		results := Spend(c.t.Context(), c.t, c.store, charges...)
		c.expect(0, []uint64{190, 990, 0, 10}, charges...)
		undos := make([]ratelimit.Charge, len(charges))
		for i := range charges {
			undos[i] = charges[i].Undo(results[i])
		}
		c.expect(0, []uint64{195, 995, 5, 15}, undos...)
	},
}
