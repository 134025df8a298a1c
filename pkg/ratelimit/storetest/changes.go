package storetest

import "time"

// The buckets of two plans.
var (
	freeBucket = tokenBucket(20, 0.1)
	proBucket  = tokenBucket(500, 5)
)

// changeStories change a limit's size, rate or algorithm while it is in use.
var changeStories = map[string]story{
	"an upgrade does not apply its rate to the past": {freeBucket, []step{
		{at: 0, cost: 20, want: allowed(0)},
		{at: 6 * sec, limit: proBucket, cost: 0, want: allowed(480)},
		{at: 7 * sec, cost: 0, want: allowed(485)},
	}},
	"a downgrade does not apply its rate to the past": {proBucket, []step{
		{at: 0, cost: 30, want: allowed(470)},
		{at: 4800 * ms, limit: freeBucket, cost: 0, want: allowed(14)},
		{at: 14800 * ms, cost: 0, want: allowed(15)},
	}},
	"a wait that was told under a slower rate stays true": {proBucket, []step{
		{at: 0, cost: 60, want: allowed(440)},
		{at: 0, limit: tokenBucket(50, 1.0/3600), cost: 1, want: retryAfter(time.Hour)},
		{at: 14 * sec, cost: 1, want: retryAfter(time.Hour - 14*sec)},
		{at: time.Hour, cost: 1, want: allowed(0)},
	}},
	"a wait that was told under a faster rate stays true": {freeBucket, []step{
		{at: 0, cost: 20, want: allowed(0)},
		{at: 0, limit: tokenBucket(20, 1), cost: 5, want: retryAfter(5 * sec)},
		{at: 5 * sec, cost: 5, want: allowed(0)},
	}},
	"a leaky bucket does not apply a new rate to the past": {leakyBucket(20, 0.1), []step{
		{at: 0, cost: 20, want: allowed(0)},
		{at: 10 * sec, limit: leakyBucket(20, 5), cost: 0, want: allowed(1)},
	}},
	"a token bucket that becomes leaky keeps its usage": {freeBucket, []step{
		{at: 0, cost: 15, want: allowed(5)},
		{at: 10 * sec, limit: leakyBucket(20, 1), cost: 0, want: allowed(6)},
	}},
	"a downgrade and an upgrade refill nothing": {proBucket, []step{
		{at: 0, cost: 400, want: allowed(100)},
		{at: 0, limit: freeBucket, cost: 1, want: retryAfter(10 * sec)},
		{at: 0, limit: proBucket, cost: 0, want: allowed(100)},
	}},
	"a downgrade that is charged and an upgrade refill only what has drained": {proBucket, []step{
		{at: 0, cost: 400, want: allowed(100)},
		{at: 0, limit: freeBucket, cost: 1, want: retryAfter(10 * sec)},
		{at: 10 * sec, cost: 1, want: allowed(0)},
		{at: 10 * sec, limit: proBucket, cost: 0, want: allowed(150)},
	}},
	"a debt outlives a change of rate": {freeBucket, []step{
		{at: 0, cost: 30, overdraft: overdraw, want: never},
		{at: 10 * sec, limit: tokenBucket(20, 1), cost: 1, want: retryAfter(10 * sec)},
	}},
}
