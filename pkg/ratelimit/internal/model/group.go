package model

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Group is the limits whose charges share one key: either buckets, or windows
// of one algorithm and length. It must not change once it is in use.
//
// Windows share one count. Each bucket has its own level, and all are stored in
// one value. So each keeps its usage when the list is renamed, reordered or added to.
type Group struct {
	buckets []BucketShape
	// isFormer is set for a group from [FormerGroup].
	isFormer bool
	// err is why one of the buckets is invalid, or nil.
	err error
}

// AddBucket appends a bucket, and returns the Place for its charges. The name may be empty.
func (g *Group) AddBucket(name string, limit *Limit) uint8 {
	if g.err == nil && limit.IsBucket() {
		g.err = limit.validate()
	}
	g.buckets = append(g.buckets, shapeOf(name, limit))
	return uint8(len(g.buckets) - 1)
}

// BucketShape is the identity, size and rate of a bucket. A usage stores the
// shape that it was written under, so that a change of the limit can be seen.
type BucketShape struct {
	// ID is a hash of the bucket's name, or of its size and rate if it has none.
	ID   uint32
	Size uint32
	Rate Rate
}

func shapeOf(name string, l *Limit) BucketShape {
	shape := BucketShape{Size: uint32(l.Size), Rate: RateOf(l)}
	if name != "" {
		shape.ID = uint32(xxhash.Sum64String(name))
		return shape
	}
	var numbers [12]byte
	binary.BigEndian.PutUint32(numbers[:], shape.Size)
	binary.BigEndian.PutUint64(numbers[4:], math.Float64bits(l.PerSecond))
	shape.ID = uint32(xxhash.Sum64(numbers[:]))
	return shape
}

// BucketsOf returns the shapes of all buckets that share the charge's key. For
// a bucket with no group it uses the memory of buffer, to spare an allocation.
func BucketsOf(c *Charge, buffer *[1]BucketShape) []BucketShape {
	if c.Group != nil {
		return c.Group.buckets
	}
	buffer[0] = shapeOf("", &c.Limit)
	return buffer[:]
}

// Buckets returns the shapes of the group's buckets, in order. The caller must not change them.
func (g *Group) Buckets() []BucketShape { return g.buckets }

// IsFormer reports whether a group is from [FormerGroup]. It may be nil.
func IsFormer(g *Group) bool { return g != nil && g.isFormer }

// FormerGroup returns a group as it was for an earlier request, given its [Group.Buckets].
// Its charges leave the stored shapes, which may be newer, as they are. It keeps the slice.
func FormerGroup(buckets []BucketShape) *Group {
	g := &Group{buckets: buckets, isFormer: true}
	for _, shape := range buckets {
		if g.err == nil {
			g.err = new(shape.Limit()).validate()
		}
	}
	return g
}

// Limit returns a token bucket with the size and the rate of the shape.
func (t BucketShape) Limit() Limit {
	perSecond := math.Float64frombits(math.Float64bits(float64(t.Rate)) - 1) // the inverse of RateOf
	return Limit{Algorithm: TokenBucket, Size: uint64(t.Size), PerSecond: perSecond}
}

// SameShape reports whether two bucket charges are for one place in equal groups.
func SameShape(a, b *Charge) bool {
	var bufferA, bufferB [1]BucketShape
	return a.Place == b.Place && slices.Equal(BucketsOf(a, &bufferA), BucketsOf(b, &bufferB))
}
