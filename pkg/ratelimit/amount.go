package ratelimit

import "time"

// The arithmetic is in whole numbers. That keeps comparisons exact and, below
// 2^53, the same in Go and in the doubles of the Redis store's Lua.

// Time is an instant, in microseconds since the Unix epoch.
type Time int64

// horizon, a century, stands in for any longer wait.
const horizon = Time(100 * 365 * day / time.Microsecond)

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

func micros(d time.Duration) Time { return Time(d.Microseconds()) }

func (t Time) since(earlier Time) time.Duration {
	return time.Duration(max(0, t-earlier)) * time.Microsecond
}

// Amount is a quantity of cost. A window counts whole costs. A bucket counts
// millionths, because it drains in fractions.
type Amount int64

const (
	million = 1_000_000
	// maxAmount is above any capacity, and half of what Lua holds exactly.
	maxAmount Amount = 1 << 52 / million * million
)

// one is a cost of 1 as an amount of this limit.
func (l *Limit) one() Amount {
	if l.IsBucket() {
		return million
	}
	return 1
}

// amountOf converts a cost. One that is too large to hold becomes the largest that is not.
func (l *Limit) amountOf(cost uint64) Amount {
	if l.IsBucket() {
		return Amount(min(cost, uint64(maxAmount/million))) * million
	}
	return Amount(min(cost, uint64(maxAmount)))
}

// wholeCosts converts an amount, rounding down.
func (l *Limit) wholeCosts(amount Amount) uint64 {
	if l.IsBucket() {
		return uint64(amount / million)
	}
	return uint64(amount)
}

// Capacity is the limit's size as an amount.
func (l *Limit) Capacity() Amount { return l.amountOf(l.Size) }

func clamp(amount Amount) Amount { return min(max(amount, 0), maxAmount) }
