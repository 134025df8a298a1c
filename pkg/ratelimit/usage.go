package ratelimit

import (
	"encoding/binary"
	"math"
	"slices"
)

// Usage is all that a store keeps under one key, in the bytes that Redis holds.
// The empty value has used nothing, and so has one that cannot be read.
//
// It is a stored format, which docs/redis.md describes and the Redis store's Lua
// also reads and writes. Numbers are big-endian, and the length tells the layout.
type Usage string

// The lengths of the parts of a usage, in bytes.
const (
	numberBytes = 7
	termsBytes  = 16
	excessBytes = numberBytes + 8

	// A count is its time and then what is used, in millionths. The short layout
	// is the most that Redis keeps in its smallest string object.
	shortCountBytes = numberBytes + 5
	countBytes      = 3 * numberBytes
	// A count too large for millionths is in whole costs, and has one byte more.
	largeCountBytes = countBytes + 1
)

func appendNumber[N ~int64](b []byte, number N, length int) []byte {
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], uint64(number))
	return append(b, digits[8-length:]...)
}

func appendRate(b []byte, r rate) []byte {
	return binary.BigEndian.AppendUint64(b, math.Float64bits(float64(r)))
}

// next cuts a number off the front of u.
func (u *Usage) next(length int) (number int64) {
	for _, digit := range []byte((*u)[:length]) {
		number = number<<8 | int64(digit)
	}
	*u = (*u)[length:]
	return number
}

func (u *Usage) nextRate() rate { return rate(math.Float64frombits(uint64(u.next(8)))) }

func encodeCount(c count) Usage {
	b := appendNumber(make([]byte, 0, largeCountBytes), c.until, numberBytes)
	switch {
	case c.used == 0 && c.previous == 0:
		return ""
	case max(c.used, c.previous) > maxAmount/million:
		b = appendNumber(b, c.used, numberBytes)
		b = appendNumber(b, c.previous, numberBytes)
		b = append(b, 0)
	case c.previous == 0 && c.used*million < 1<<40:
		b = appendNumber(b, c.used*million, 5)
	default:
		b = appendNumber(b, c.used*million, numberBytes)
		b = appendNumber(b, c.previous*million, numberBytes)
	}
	return Usage(b)
}

func decodeCount(u Usage) (c count) {
	switch len(u) {
	case shortCountBytes:
		c.until = Time(u.next(numberBytes))
		c.used = Amount(u.next(5) / million)
	case countBytes:
		c.until = Time(u.next(numberBytes))
		c.used = Amount(u.next(numberBytes) / million)
		c.previous = Amount(u.next(numberBytes) / million)
	case largeCountBytes:
		c.until = Time(u.next(numberBytes))
		c.used = Amount(u.next(numberBytes))
		c.previous = Amount(u.next(numberBytes))
	}
	return c
}

func (t bucketTerms) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, t.id)
	b = binary.BigEndian.AppendUint32(b, t.size)
	return appendRate(b, t.rate)
}

// AppendHeader appends the bytes that begin a usage written under the charge's
// buckets: their number and their terms. One comparison then shows any change.
func (c *Charge) AppendHeader(b []byte) []byte {
	var sole [1]bucketTerms
	all := c.bucketTerms(&sole)
	b = append(b, byte(len(all)))
	for _, terms := range all {
		b = terms.appendTo(b)
	}
	return b
}

// encodeBuckets writes the header, each level, the time, and then each excess if there is any.
func encodeBuckets(buckets []bucket, at Time) Usage {
	if allUnused(buckets) {
		return ""
	}
	b := append(make([]byte, 0, 128), byte(len(buckets)))
	for i := range buckets {
		b = buckets[i].appendTo(b)
	}
	for i := range buckets {
		b = appendNumber(b, buckets[i].level, numberBytes)
	}
	b = appendNumber(b, at, numberBytes)
	if slices.ContainsFunc(buckets, func(one bucket) bool { return one.excess > 0 }) {
		for i := range buckets {
			b = appendNumber(b, buckets[i].excess, numberBytes)
			b = appendRate(b, buckets[i].excessRate)
		}
	}
	return Usage(b)
}

// decodeBuckets appends the buckets of u to buckets, which must be empty.
func decodeBuckets(buckets []bucket, u Usage) (_ []bucket, at Time) {
	if u == "" {
		return buckets, 0
	}
	n := int(u.next(1))
	plain := n*(termsBytes+numberBytes) + numberBytes
	if len(u) != plain && len(u) != plain+n*excessBytes {
		return buckets, 0
	}
	for range n {
		var b bucket
		b.id = uint32(u.next(4))
		b.size = uint32(u.next(4))
		b.rate = u.nextRate()
		buckets = append(buckets, b)
	}
	for i := range buckets {
		buckets[i].level = Amount(u.next(numberBytes))
	}
	at = Time(u.next(numberBytes))
	for i := 0; u != ""; i++ {
		buckets[i].excess = Amount(u.next(numberBytes))
		buckets[i].excessRate = u.nextRate()
	}
	return buckets, at
}

func allUnused(buckets []bucket) bool {
	return !slices.ContainsFunc(buckets, func(b bucket) bool { return !b.unused() })
}
