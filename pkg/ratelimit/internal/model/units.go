package model

import (
	"math"
	"time"
)

// Times and amounts are whole numbers. That keeps comparisons exact and, below
// 2^53, the same in Go and in the doubles of the Redis store's Lua.

// Time is an instant, in microseconds since the Unix epoch.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Amount is a quantity of cost. A window counts whole costs. A bucket counts
// millionths, because it drains in fractions.
type Amount int64

// Rate is how fast a bucket drains, in millionths of a cost per microsecond.
// That is the same number as costs per second.
type Rate float64

// RateOf returns a bucket's rate. It is the next float above PerSecond, so that
// 100 seconds at 0.29 give 29 and not 28.999999.
func RateOf(l *Limit) Rate {
	return Rate(math.Float64frombits(math.Float64bits(l.PerSecond) + 1))
}

// Usage is all that a store keeps under one key, in the bytes that Redis holds.
// The empty value has used nothing, and so has one that cannot be read.
// Package step encodes and decodes it.
type Usage string
