package ratelimit

import (
	"math"
	"slices"
)

// rate is how fast a bucket drains, in millionths of a cost a microsecond.
type rate float64

// rate is one step above PerSecond, so that 100 seconds at 0.29 give 29 and not 28.999999.
func (l *Limit) rate() rate { return rate(math.Float64frombits(math.Float64bits(l.PerSecond) + 1)) }

// drained returns how much drains over elapsed. A clock that stepped back, as
// it can after a Redis failover, drains nothing.
func (r rate) drained(elapsed Time) Amount {
	return Amount(min(float64(max(0, elapsed))*float64(r), float64(maxAmount)))
}

// timeToDrain is the inverse of drained.
func (r rate) timeToDrain(amount Amount) Time {
	if amount <= 0 {
		return 0
	}
	elapsed := Time(min(math.Ceil(float64(amount)/float64(r)), float64(horizon)))
	if elapsed < horizon && r.drained(elapsed) < amount {
		elapsed++
	}
	return elapsed
}

// bucketTerms are what a usage remembers of the limit that it was written under.
type bucketTerms struct {
	// id is a hash of the bucket's name, or of its size and rate if it has none.
	id   uint32
	size uint32
	rate rate
}

func (t bucketTerms) capacity() Amount { return Amount(t.size) * million }

// bucket is the usage of one token bucket or leaky bucket.
type bucket struct {
	bucketTerms
	// level is the amount in use. Any part of it above the capacity is a debt.
	level Amount
	// excess is usage that no longer fitted when the bucket shrank. It limits
	// nobody, but it comes back if the bucket grows before it has drained, at
	// excessRate. Otherwise a downgrade and an upgrade would refill the bucket,
	// and so would every call while two replicas disagree on its size.
	excess     Amount
	excessRate rate
}

// after returns the bucket as it stands when elapsed has passed.
func (b bucket) after(elapsed Time) bucket {
	b.level = max(0, b.level-b.rate.drained(elapsed))
	b.excess = max(0, b.excess-b.excessRate.drained(elapsed))
	if b.excess == 0 {
		b.excessRate = 0
	}
	return b
}

func (b bucket) unused() bool { return b.level == 0 && b.excess == 0 }

// under returns the bucket with new terms. One that shrinks below its usage is
// empty, not in debt. A debt that it had stays.
func (b bucket) under(terms bucketTerms) bucket {
	growth := terms.capacity() - b.capacity()
	overflow := min(b.level, b.capacity()) - terms.capacity()
	switch {
	case growth > 0:
		restored := min(b.excess, growth)
		b.level = clamp(b.level + restored)
		b.excess -= restored
	case overflow > 0:
		b.level -= overflow
		b.excess = clamp(b.excess + overflow)
		b.excessRate = max(b.excessRate, b.rate)
	}
	b.bucketTerms = terms
	return b.after(0)
}

// pairUp gives each of the wanted buckets its usage from the stored ones: that
// of its namesake, or else of the first that nobody has claimed. Stored buckets
// that are left over come last, and stay until they have drained, so that
// taking a bucket out and putting it back does not refill it.
//
// With stored [daily, hourly] and wanted [burst, daily], daily keeps its usage
// and burst gets hourly's.
func pairUp(stored []bucket, wanted []bucketTerms) []bucket {
	unclaimed := slices.Clone(stored)
	paired := make([]bucket, len(wanted))
	var withoutNamesake []int
	for place, terms := range wanted {
		namesake := slices.IndexFunc(unclaimed, func(b bucket) bool { return b.id == terms.id })
		if namesake < 0 {
			withoutNamesake = append(withoutNamesake, place)
			continue
		}
		paired[place] = unclaimed[namesake]
		unclaimed = slices.Delete(unclaimed, namesake, namesake+1)
	}
	for _, place := range withoutNamesake {
		if len(unclaimed) > 0 {
			paired[place], unclaimed = unclaimed[0], unclaimed[1:]
		}
	}
	for place, terms := range wanted {
		paired[place] = paired[place].under(terms)
	}
	return append(paired, slices.DeleteFunc(unclaimed, bucket.unused)...)
}
