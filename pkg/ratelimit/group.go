package ratelimit

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// MaxGroupSize is the most limits that a [Group] may have.
const MaxGroupSize = 64

// Group is the limits whose charges share one key: either buckets, or windows
// of one algorithm and length. It does not change once it is in use.
//
// Windows share one count. Buckets each have a level, and are stored together
// so that each finds its own again when they are renamed, reordered or added to.
type Group struct {
	buckets []bucketTerms
	// Format1Names are what followed the hash tag in the keys under which format 1
	// kept this usage: one for each bucket, or those of windows that had another key.
	Format1Names []string
}

// AddBucket appends a bucket, and returns its [Charge.Place]. The name may be empty.
func (g *Group) AddBucket(name string, limit *Limit) uint8 {
	g.buckets = append(g.buckets, limit.terms(name))
	return uint8(len(g.buckets) - 1)
}

func (l *Limit) terms(name string) bucketTerms {
	terms := bucketTerms{size: uint32(l.Size), rate: l.rate()}
	if name != "" {
		terms.id = uint32(xxhash.Sum64String(name))
		return terms
	}
	var numbers [12]byte
	binary.BigEndian.PutUint32(numbers[:], terms.size)
	binary.BigEndian.PutUint64(numbers[4:], math.Float64bits(l.PerSecond))
	terms.id = uint32(xxhash.Sum64(numbers[:]))
	return terms
}

// bucketTerms returns the terms of all buckets that share the charge's key.
// For a bucket with no group they are put in sole.
func (c *Charge) bucketTerms(sole *[1]bucketTerms) []bucketTerms {
	if c.Group != nil {
		return c.Group.buckets
	}
	sole[0] = c.Limit.terms("")
	return sole[:]
}

// sameBucket reports whether two bucket charges of one key mean the same usage,
// though their rules may differ. A namesake counts first, and then the same place.
func sameBucket(a, b *Charge) bool {
	if a.Group == b.Group {
		return a.Place == b.Place
	}
	var soleA, soleB [1]bucketTerms
	termsA, termsB := a.bucketTerms(&soleA), b.bucketTerms(&soleB)
	idA, idB := termsA[a.Place].id, termsB[b.Place].id
	if hasBucket(termsB, idA) || hasBucket(termsA, idB) {
		return idA == idB
	}
	return a.Place == b.Place
}

func hasBucket(buckets []bucketTerms, id uint32) bool {
	return slices.ContainsFunc(buckets, func(terms bucketTerms) bool { return terms.id == id })
}
