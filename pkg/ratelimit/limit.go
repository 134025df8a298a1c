// Package ratelimit holds limits, their arithmetic, and the stores that spend
// against them. It knows nothing of Envoy.
//
// A [Limit] says how much may be used, a [Charge] asks one client's limit for
// a cost, and a [Store] spends all of a request's charges or none.
package ratelimit

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Algorithm is the way in which a limit gives back what was used.
type Algorithm uint8

// The algorithms. Their numbers are shared with the Redis script.
const (
	TokenBucket Algorithm = iota
	LeakyBucket
	FixedWindow
	SlidingWindow
)

func (a Algorithm) String() string {
	return [...]string{"token_bucket", "leaky_bucket", "fixed_window", "sliding_window"}[a]
}

// The range of [Limit.PerSecond] in which the arithmetic is exact.
const (
	MinPerSecond = 1e-9
	MaxPerSecond = 1e9
)

// The largest [Limit.Size] for which the arithmetic is exact.
const (
	MaxBucketSize = math.MaxUint32
	MaxWindowSize = 1e15
)

// Limit is an allowance. It is a plain value: usage lives in a [Store].
type Limit struct {
	Algorithm Algorithm
	// Size is a bucket's capacity, or a window's count. Zero admits nothing.
	Size uint64
	// PerSecond is how fast a bucket refills or leaks.
	PerSecond float64
	// MaxDelay is how long a bucket may hold an answer: a token bucket until
	// the token arrives, a leaky bucket until the request's turn.
	MaxDelay time.Duration
	// Window is the period that a window counts over.
	Window Window
}

// IsBucket reports whether the limit gives back at a rate, not by the window.
func (l Limit) IsBucket() bool { return l.Algorithm <= LeakyBucket }

// String describes the limit for people.
func (l Limit) String() string {
	switch l.Algorithm {
	case FixedWindow:
		return fmt.Sprintf("%d per %s", l.Size, l.Window)
	case SlidingWindow:
		return fmt.Sprintf("%d per %s, sliding", l.Size, l.Window)
	}
	format := "token bucket of %d, refilled at %s/s"
	if l.Algorithm == LeakyBucket {
		format = "leaky bucket of %d, leaking %s/s"
	}
	text := fmt.Sprintf(format, l.Size, strconv.FormatFloat(l.PerSecond, 'g', 7, 64))
	if l.MaxDelay > 0 {
		text += ", waiting up to " + l.MaxDelay.String()
	}
	return text
}
