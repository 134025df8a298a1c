package storetest

import (
	"slices"
	"strconv"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// expectRaised makes a request, and checks which of its results are Changed.
func (c *client) expectRaised(want []bool, charges ...ratelimit.Charge) {
	c.t.Helper()
	var got []bool
	for _, result := range Spend(c.t.Context(), c.t, c.store, charges...) {
		got = append(got, result.Changed)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("Changed is %v, want %v", got, want)
	}
}

var raiseTests = map[string]func(*client){
	"a raise never lowers a count, and is safe to repeat": func(c *client) {
		quota := charge("quota", fixed(100, 1, ratelimit.Day), 10)
		read := c.read(quota)
		c.expect(0, []uint64{90}, quota)
		c.expectRaised([]bool{true}, quota.Raise(70, read))
		c.expectRaised([]bool{false}, quota.Raise(70, read))
		c.expect(0, []uint64{20}, quota)
		c.expectRaised([]bool{false}, quota.Raise(70, read))
		c.expectUsed(80, quota)
		c.expectRaised([]bool{true, false}, quota.Raise(130, read), quota.Raise(120, read))
		c.expectUsed(130, quota)
		c.expect(day, []uint64{0}, quota)
	},
	"a raise does nothing once its window has ended": func(c *client) {
		quota := charge("quota", fixed(100, 1, ratelimit.Day), 0)
		c.clock.Advance(day - ms)
		read := c.read(quota)
		c.clock.Advance(ms)
		c.expectRaised([]bool{false}, quota.Raise(70, read))
		c.expectUsed(0, quota)
	},
	"a raise goes by the count, and not by what is carried": func(c *client) {
		c.expect(0, []uint64{20}, carrying(80, credit))
		c.clock.Advance(day)
		quota := carrying(0, credit)
		c.expect(0, []uint64{70}, quota.Raise(10, c.read(quota)))
		c.expectUsed(10, quota)
	},
	"a raise applies although its request is refused": func(c *client) {
		quota := charge("quota", fixed(100, 1, ratelimit.Day), 0)
		tooMuch := charge("other", tokenBucket(1, 1), 2)
		c.expect(ratelimit.Never, []uint64{30, 1}, quota.Raise(70, c.read(quota)), tooMuch)
		c.expectUsed(70, quota)
	},
	"hundreds of counts are raised in one request, and read in another": func(c *client) {
		const counts = 300
		var reads, raises []ratelimit.Charge
		for i := range counts {
			read := charge(strconv.Itoa(i), monthly(counts/2, 1), 0)
			read.Shadow = true
			reads = append(reads, read)
		}
		for i, result := range Spend(c.t.Context(), c.t, c.store, reads...) {
			raises = append(raises, reads[i].Raise(uint64(i+1), result))
		}
		c.expectRaised(slices.Repeat([]bool{true}, counts), raises...)
		for i, result := range Spend(c.t.Context(), c.t, c.store, reads...) {
			if result.Used != uint64(i+1) {
				c.t.Fatalf("count %d has %d used, want %d", i, result.Used, i+1)
			}
		}
	},
}
