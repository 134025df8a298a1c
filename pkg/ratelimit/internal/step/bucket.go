package step

import (
	"math"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// longestWait is a century. It stands in for any longer wait.
const longestWait = model.Time(100 * 365 * day / time.Microsecond)

// drained returns how much drains over elapsed. A clock that stepped back, as
// it can after a Redis failover, drains nothing.
func drained(rate model.Rate, elapsed model.Time) model.Amount {
	return model.Amount(min(float64(max(0, elapsed))*float64(rate), float64(MaxAmount)))
}

// timeToDrain returns how long an amount takes to drain. It is the inverse of drained.
func timeToDrain(rate model.Rate, amount model.Amount) model.Time {
	if amount <= 0 {
		return 0
	}
	elapsed := model.Time(min(math.Ceil(float64(amount)/float64(rate)), float64(longestWait)))
	if elapsed < longestWait && drained(rate, elapsed) < amount {
		elapsed++
	}
	return elapsed
}

// bucket is the usage of one token bucket or leaky bucket. Both are kept as a
// level that requests raise and time drains.
type bucket struct {
	model.BucketShape
	// level is the amount in use. Any part of it above the capacity is a debt.
	level model.Amount
	// excess is usage that no longer fitted when the bucket shrank. It refuses
	// nothing, and drains at excessRate. What is left of it returns to the level if
	// the bucket grows again. Otherwise a downgrade and an upgrade would refill the
	// bucket, and so would every call while two replicas disagree on its size.
	excess     model.Amount
	excessRate model.Rate
}

func bucketCapacity(shape model.BucketShape) model.Amount { return model.Amount(shape.Size) * million }

// after returns the bucket as it stands when elapsed has passed.
func (b bucket) after(elapsed model.Time) bucket {
	b.level = max(0, b.level-drained(b.Rate, elapsed))
	b.excess = max(0, b.excess-drained(b.excessRate, elapsed))
	if b.excess == 0 {
		b.excessRate = 0
	}
	return b
}

func (b bucket) unused() bool { return b.level == 0 && b.excess == 0 }

func allUnused(buckets []bucket) bool {
	return !slices.ContainsFunc(buckets, func(b bucket) bool { return !b.unused() })
}

// withShape returns the bucket with a new size and rate. If it shrinks below its
// level, it has nothing remaining but gains no debt. A debt that it had stays.
func (b bucket) withShape(shape model.BucketShape) bucket {
	oldCapacity, newCapacity := bucketCapacity(b.BucketShape), bucketCapacity(shape)
	growth := newCapacity - oldCapacity
	overflow := min(b.level, oldCapacity) - newCapacity
	switch {
	case growth > 0:
		regained := min(b.excess, growth)
		b.level = clamp(b.level + regained)
		b.excess -= regained
	case overflow > 0:
		b.level -= overflow
		b.excess = clamp(b.excess + overflow)
		b.excessRate = max(b.excessRate, b.Rate)
	}
	b.BucketShape = shape
	return b.after(0)
}

// matchBuckets gives each wanted bucket the usage of a stored one: the one with
// the same ID, or else the first that is still unmatched. Stored buckets that are
// left over come last. They stay until they have drained, so that taking a bucket
// out and putting it back does not refill it.
//
// With stored [daily, hourly] and wanted [burst, daily], daily keeps its usage
// and burst gets hourly's.
//
// Each takes the wanted shape, unless keepShapes is set and it was stored.
func matchBuckets(stored []bucket, wanted []model.BucketShape, keepShapes bool) []bucket {
	unmatched := slices.Clone(stored)
	matched := make([]bucket, len(wanted))
	var newPlaces []int // of the wanted buckets whose ID is not stored
	for place, shape := range wanted {
		same := slices.IndexFunc(unmatched, func(b bucket) bool { return b.ID == shape.ID })
		if same < 0 {
			newPlaces = append(newPlaces, place)
			continue
		}
		matched[place] = unmatched[same]
		unmatched = slices.Delete(unmatched, same, same+1)
	}
	for _, place := range newPlaces {
		if len(unmatched) > 0 {
			matched[place], unmatched = unmatched[0], unmatched[1:]
		}
	}
	for place, shape := range wanted {
		wasStored := matched[place].Rate != 0
		if !keepShapes || !wasStored {
			matched[place] = matched[place].withShape(shape)
		}
	}
	return append(matched, slices.DeleteFunc(unmatched, bucket.unused)...)
}

func haveSameShape(a, b bucket) bool { return a.BucketShape == b.BucketShape }

// SameBucket reports whether two bucket charges of one key mean the same usage,
// though they may come from different groups. It compares IDs if either bucket is
// in both groups, and places otherwise.
func SameBucket(a, b *model.Charge) bool {
	if a.Group == b.Group {
		return a.Place == b.Place
	}
	var bufferA, bufferB [1]model.BucketShape
	groupA, groupB := model.BucketsOf(a, &bufferA), model.BucketsOf(b, &bufferB)
	idA, idB := groupA[a.Place].ID, groupB[b.Place].ID
	if hasBucket(groupB, idA) || hasBucket(groupA, idB) {
		return idA == idB
	}
	return a.Place == b.Place
}

func hasBucket(group []model.BucketShape, id uint32) bool {
	return slices.ContainsFunc(group, func(shape model.BucketShape) bool { return shape.ID == id })
}
