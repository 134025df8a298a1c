package format1

import (
	"fmt"
	"math"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Format 2 keeps a list's buckets in its order, but format 1 numbered token buckets and leaky
// buckets apart. A key is a hash, and does not tell its rule. So where a list has both kinds,
// the order of a client's buckets is taken from the list whose rates are the closest to theirs.

// bucketList is the buckets of one list of limits in the rules.
type bucketList struct {
	names []name
	rates []float64
}

func (b bucketList) hasBothKinds() bool {
	return slices.Contains(b.names, name{kind: tokenKind}) && slices.Contains(b.names, name{kind: leakyKind})
}

// distance returns how far the list's rates are from those of a client's buckets. It is infinite if the list lacks one.
func (b bucketList) distance(buckets map[name]bucket) (sum float64) {
	for n, found := range buckets {
		at := slices.Index(b.names, n)
		if at < 0 {
			return math.Inf(1)
		}
		sum += math.Abs(math.Log(found.rate / b.rates[at]))
	}
	return sum
}

// bucketLists returns the distinct lists of some rules, or none if no list has both kinds.
func bucketLists(rules *descriptors.Rules) (lists []bucketList) {
	seen := map[string]bool{}
	add := func(limits []*descriptors.Limit) {
		list := bucketList{names: ownBucketNames(limits, limits)}
		for _, l := range limits {
			if kindOfBucket(l) != "" {
				list.rates = append(list.rates, l.PerSecond)
			}
		}
		if text := fmt.Sprint(list); !seen[text] {
			seen[text], lists = true, append(lists, list)
		}
	}
	var addRules func([]*descriptors.Rule)
	addRules = func(level []*descriptors.Rule) {
		for _, rule := range level {
			add(rule.Limits)
			addRules(rule.Rules)
		}
	}
	for _, domainName := range rules.DomainNames() {
		domain := rules.Domain(domainName)
		addRules(domain.Rules)
		for _, tier := range domain.Tiers {
			for _, scope := range domain.Scopes {
				add(tier.In(scope))
			}
		}
	}
	if !slices.ContainsFunc(lists, bucketList.hasBothKinds) {
		return nil
	}
	return lists
}

// orderOf returns the names of a client's buckets in their order, with those of the unused buckets among them.
// If no list has them all, the token buckets come first.
func orderOf(buckets map[name]bucket, lists []bucketList) (order []name) {
	closest := math.Inf(1)
	for _, list := range lists {
		if distance := list.distance(buckets); distance < closest {
			closest, order = distance, list.names
		}
	}
	if order != nil {
		return order
	}
	counts := map[string]int{}
	for n := range buckets {
		counts[n.kind] = max(counts[n.kind], n.place+1)
	}
	for _, kind := range []string{tokenKind, leakyKind} {
		for place := range counts[kind] {
			order = append(order, name{kind, place})
		}
	}
	return order
}
