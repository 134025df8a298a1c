package step

import "github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"

// This file opens a usage that earlier storage formats kept under keys of its own.

// Older is the values under those keys. Any of them may be empty.
type Older struct {
	Format2 model.Usage
	// Format1 has an item for each of the Format1Names of the charges' group.
	Format1 []model.Usage
}

// usage returns the values as one usage of a charge.
func (o Older) usage(c *model.Charge, now model.Time) model.Usage {
	switch {
	case !model.IsBucket(&c.Limit):
		return encodeCount(o.count())
	case o.Format2 != "":
		return o.Format2
	}
	return encodeBuckets(o.format1Buckets(c, now), now)
}

// count returns the latest of the windows' counts. Of those that end together, it takes the highest of each part.
func (o Older) count() count {
	latest := decodeCount(o.Format2)
	for _, value := range o.Format1 {
		switch other := decodeCount(value); {
		case other.until > latest.until:
			latest = other
		case other.until == latest.until:
			latest.used, latest.previous = max(latest.used, other.used), max(latest.previous, other.previous)
		}
	}
	return latest
}

// format1Buckets reads a value for each bucket: its time, its level and its debt. Format 1
// stored no shape, so each is taken to have drained at today's rate.
func (o Older) format1Buckets(c *model.Charge, now model.Time) (buckets []bucket) {
	for place, value := range o.Format1 {
		b, at := bucket{BucketShape: c.Group.Buckets()[place]}, now
		var debt model.Amount
		switch r := reader(value); len(value) {
		case shortCountBytes:
			at, b.level = r.time(), model.Amount(r.number(shortNumberBytes))
		case countBytes:
			at, b.level, debt = r.time(), r.amount(), r.amount()
		}
		b.level = clamp(min(b.level, bucketCapacity(b.BucketShape)) + debt)
		buckets = append(buckets, b.after(now-at))
	}
	return buckets
}

// Used returns the count of the fixed window that a charge has at now.
func (o Older) Used(c *model.Charge, now model.Time) int64 {
	return int64(o.count().advance(c, now).used)
}

// Merge returns a usage in which each charge's level is the higher of the older one and the
// present one, and when it expires. It is empty if the present usage has all that already.
// The charges are those of one usage, which is not a quota's.
func (o Older) Merge(present model.Usage, charges []model.Charge, now model.Time) (_ model.Usage, expiry model.Time) {
	first := &charges[0]
	merged, stored := &State{Usage: o.usage(first, now)}, &State{Usage: present}
	merged.Prepare(first, now)
	stored.Prepare(first, now)
	isHigher := false
	for i := range charges {
		c := &charges[i]
		lacking := stored.Level(c, now) - merged.Level(c, now)
		isHigher = isHigher || lacking < 0
		if lacking > 0 {
			merged.Add(c, lacking, now)
		}
	}
	if !isHigher {
		return "", 0
	}
	merged.Encode(&first.Limit)
	return merged.Usage, merged.expiry(first)
}
