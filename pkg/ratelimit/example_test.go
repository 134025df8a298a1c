package ratelimit_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// noon is when the examples' clocks start. A real program leaves Clock out of its options.
var noon = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

func Example() {
	limit, err := ratelimit.NewTokenBucket(2, 0.5) // bursts of 2, and one more every 2 seconds
	if err != nil {
		log.Fatal(err)
	}
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.NewManual(noon).Now})

	for range 3 {
		answer, err := ratelimit.Allow(context.Background(), store, limit.Charge("ann", 1))
		if err != nil {
			log.Fatal(err)
		}
		if answer.Allowed {
			fmt.Println("allowed, with", answer.Results[0].Remaining, "remaining")
		} else {
			fmt.Println("refused; retry after", answer.RetryAfter)
		}
	}
	// Output:
	// allowed, with 1 remaining
	// allowed, with 0 remaining
	// refused; retry after 2s
}

// A request with several charges spends all of them or none.
func ExampleAllow() {
	requests, _ := ratelimit.NewFixedWindow(10, 1, ratelimit.Minute)
	tokens, _ := ratelimit.NewFixedWindow(1000, 1, ratelimit.Day)
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.NewManual(noon).Now})

	for _, cost := range []uint64{700, 400, 300} {
		answer, err := ratelimit.Allow(context.Background(), store,
			requests.Charge("ann:requests", 1),
			tokens.Charge("ann:tokens", cost),
		)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d tokens: allowed %t; %d requests and %d tokens remain\n",
			cost, answer.Allowed, answer.Results[0].Remaining, answer.Results[1].Remaining)
	}
	// Output:
	// 700 tokens: allowed true; 9 requests and 300 tokens remain
	// 400 tokens: allowed false; 9 requests and 300 tokens remain
	// 300 tokens: allowed true; 8 requests and 0 tokens remain
}

// A leaky bucket spaces requests out. The caller sleeps for each one's Delay.
func ExampleNewLeakyBucket() {
	limit, _ := ratelimit.NewLeakyBucket(100, 10, 250*time.Millisecond)
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.NewManual(noon).Now})

	for range 4 {
		answer, err := ratelimit.Allow(context.Background(), store, limit.Charge("ann", 1))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer.Allowed, answer.Delay)
	}
	// Output:
	// true 0s
	// true 100ms
	// true 200ms
	// false 0s
}

func ExampleNewFixedWindow() {
	limit, _ := ratelimit.NewFixedWindow(100, 15, ratelimit.Minute)
	fmt.Println(limit)

	_, err := ratelimit.NewFixedWindow(100, 0, ratelimit.Minute)
	fmt.Println(err)
	// Output:
	// 100 per 15 minutes
	// invalid limit or charge: a window needs a count of units; give 1 for one minute
}

// Spend can also take a cost back, here because the work that it paid for has failed.
func ExampleStore() {
	limit, _ := ratelimit.NewFixedWindow(100, 1, ratelimit.Hour)
	store := ratelimit.NewMemory(ratelimit.MemoryOptions{Clock: clock.NewManual(noon).Now})
	charge := limit.Charge("ann", 30)

	spent, err := store.Spend(context.Background(), []ratelimit.Charge{charge})
	if err != nil {
		log.Fatal(err)
	}
	undone, err := store.Spend(context.Background(), []ratelimit.Charge{charge.Undo(spent[0])})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(spent[0].Remaining, undone[0].Remaining)
	// Output: 70 100
}
