package plans

import (
	"math"
	"slices"
	"time"
)

// million is how many units of a bucket's level make a cost of 1.
const million = 1_000_000

// bucket is a stored bucket. Its amounts are in millionths. They are exact,
// because the model gets only whole milliseconds and [exactRates].
type bucket struct {
	// terms is the limit under which it was last written.
	terms limit
	at    time.Time
	level int64
	// aside is the usage that shrinking cut off. It drains at asideRate.
	aside     int64
	asideRate float64
	// leftOver is set while no limit claims the bucket.
	leftOver bool
}

func (b *bucket) remaining(size int64) int64 { return max(0, size*million-b.level) / million }

func (b *bucket) add(cost int64) { b.level += cost * million }

func (b *bucket) wait(size, cost int64) time.Duration {
	excess := b.level + (cost-size)*million
	microseconds := math.Ceil(float64(excess) / b.terms.rate)
	return time.Duration(microseconds) * time.Microsecond
}

func (b *bucket) isDrained() bool { return b.level == 0 && b.aside == 0 }

func (b *bucket) drainUntil(now time.Time) {
	microseconds := float64(now.Sub(b.at).Microseconds())
	b.level = max(0, b.level-int64(b.terms.rate*microseconds))
	b.aside = max(0, b.aside-int64(b.asideRate*microseconds))
	if b.aside == 0 {
		b.asideRate = 0
	}
	b.at = now
}

// moveTo puts the bucket under a limit, which may be the one that it has.
func (b *bucket) moveTo(l limit, reached tally) {
	oldSize, newSize := b.terms.size*million, l.size*million
	debt := max(0, b.level-oldSize)
	cut := max(0, b.level-debt-newSize)
	returned := min(b.aside, max(0, newSize-oldSize))

	reached.note(renameInUse, b.level > 0 && l.name != b.terms.name)
	reached.note(rateChangeInUse, b.level > 0 && l.rate != b.terms.rate)
	reached.note(leftOverClaimed, b.level > 0 && b.leftOver)
	reached.note(shrinkBelowUsage, cut > 0)
	reached.note(shrinkInDebt, cut > 0 && debt > 0)
	reached.note(secondShrink, cut > 0 && b.aside > 0)
	reached.note(regrowth, returned > 0)

	b.level += returned - cut
	b.aside += cut - returned
	if cut > 0 {
		b.asideRate = max(b.asideRate, b.terms.rate)
	}
	b.terms = l
	b.leftOver = false
}

// isNamesake reports whether a limit knows the bucket as its own.
func (b *bucket) isNamesake(l limit) bool {
	if l.name != "" {
		return b.terms.name == l.name
	}
	return b.terms.name == "" && b.terms.size == l.size && b.terms.rate == l.rate
}

// bucketsUnder returns what is stored after a call under these limits: a bucket
// for each, in order, and then those that are left over.
func bucketsUnder(limits []limit, stored []*bucket, now time.Time, reached tally) []*bucket {
	var unclaimed []*bucket
	for _, b := range stored {
		b.drainUntil(now)
		unclaimed = append(unclaimed, b)
	}
	if !slices.ContainsFunc(unclaimed, func(b *bucket) bool { return !b.isDrained() }) {
		unclaimed = nil
	}

	buckets := make([]*bucket, len(limits))
	for i, l := range limits {
		place := slices.IndexFunc(unclaimed, func(b *bucket) bool { return b.isNamesake(l) })
		if place >= 0 {
			reached.note(reorderInUse, place > 0 && unclaimed[place].level > 0)
			buckets[i] = unclaimed[place]
			unclaimed = slices.Delete(unclaimed, place, place+1)
		}
	}
	for i, l := range limits {
		switch {
		case buckets[i] != nil:
		case len(unclaimed) > 0:
			buckets[i] = unclaimed[0]
			unclaimed = unclaimed[1:]
		default:
			buckets[i] = &bucket{terms: l, at: now}
		}
		buckets[i].moveTo(l, reached)
	}

	for _, b := range unclaimed {
		if !b.isDrained() {
			b.leftOver = true
			buckets = append(buckets, b)
		}
	}
	return buckets
}
