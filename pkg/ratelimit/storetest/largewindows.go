package storetest

import "github.com/tollgate-rls/tollgate/pkg/ratelimit"

const largestWindow = ratelimit.MaxWindowSize

// largeWindowStories have figures that need more than 32 bits.
var largeWindowStories = map[string]story{
	"the largest window is exact to one": {fixed(largestWindow, 1, ratelimit.Day), []step{
		{at: 0, cost: 1, want: allowed(largestWindow - 1)},
		{at: 0, cost: largestWindow - 2, want: allowed(1)},
		{at: 0, cost: 2, want: retryAfter(day)},
		{at: 0, cost: 1, want: allowed(0)},
		{at: 0, cost: 1, op: refund, want: allowed(1)},
		{at: day, cost: largestWindow + 1, want: never},
		{at: day, cost: largestWindow, want: allowed(0)},
	}},
	"a count is exact as it grows and shrinks through each stored layout": {fixed(1e10, 1, ratelimit.Day), []step{
		{at: 0, cost: 1_099_511, want: allowed(1e10 - 1_099_511)},
		{at: 0, cost: 1, want: allowed(1e10 - 1_099_512)},
		{at: 0, cost: 4_503_599_627, op: ratelimit.Set, want: allowed(1e10 - 4_503_599_627)},
		{at: 0, cost: 1, want: allowed(1e10 - 4_503_599_628)},
		{at: 0, cost: 4_503_599_627, op: refund, want: allowed(1e10 - 1)},
		{at: 0, cost: 0, want: allowed(1e10 - 1)},
	}},
	"the largest sliding window fades evenly": {sliding(largestWindow, ratelimit.Day), []step{
		{at: 0, cost: largestWindow, want: allowed(0)},
		{at: day + day/2, cost: 1, want: allowed(largestWindow/2 - 1)},
		{at: day + day/2, cost: largestWindow/2 - 1, want: allowed(0)},
	}},
	"the largest overdraft does not wrap a count round": {fixed(largestWindow, 1, ratelimit.Day), []step{
		{at: 0, cost: 1<<64 - 1, overdraft: overdraw, want: never},
		{at: 0, cost: 1<<64 - 1, overdraft: overdraw, want: never},
		{at: 0, cost: 1, want: retryAfter(day)},
	}},
}
