package descriptors

import (
	"slices"
	"strconv"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Format 1 named a usage by its limit's kind, its place among the limits of that
// kind, and its scope. The store needs those names to carry the usage over.

// format1Kind returns what format 1 called the limit's kind.
func format1Kind(l *Limit) string {
	switch l.Algorithm {
	case ratelimit.TokenBucket:
		return "t"
	case ratelimit.LeakyBucket:
		return "l"
	}
	return usageKind(l)
}

// nameAsInFormat1 gives l the first name of its kind and scope that none of the others has.
func nameAsInFormat1(l *Limit, others []*Limit) {
	name := withScope(format1Kind(l), l)
	taken := func(other *Limit) bool { return other.format1Name == name }
	for place := 1; slices.ContainsFunc(others, taken); place++ {
		name = withScope(format1Kind(l)+"."+strconv.Itoa(place), l)
	}
	l.format1Name = name
}

// nameAllAsInFormat1 names the usage of each limit of a list.
func nameAllAsInFormat1(limits []*Limit) {
	for i, l := range limits {
		if !l.Unlimited {
			nameAsInFormat1(l, limits[:i])
		}
	}
}

// markAsOwn makes a patched limit an account's own. In format 1 that had the usage
// of the limit that it replaces if it was of that kind, and otherwise one that the others lack.
func (l *Limit) markAsOwn(others []*Limit, replaced *Limit) {
	l.Own = true
	if !l.Unlimited && (replaced.Unlimited || format1Kind(l) != format1Kind(replaced)) {
		nameAsInFormat1(l, others)
	}
}
