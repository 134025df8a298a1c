package format1

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Format 1 had a key for each limit, such as "{owner}t.1:scope". Format 2 has one for all
// buckets of an owner and scope, "{owner}b:scope", and one for all its windows of a kind.

// The kinds of bucket in format 1, and the one kind that they have in format 2.
const tokenKind, leakyKind, bucketKind = "t", "l", "b"

// name is what format 1 called a limit's usage: its kind, and its place among its list's limits of that kind.
type name struct {
	kind  string
	place int
}

func (n name) String() string {
	if n.place == 0 {
		return n.kind
	}
	return n.kind + "." + strconv.Itoa(n.place)
}

// key is a key of format 2, in its parts.
type key struct {
	// start is the hash tag, and "~" for a shadow limit. scope is "" or begins with ":".
	start, kind, scope string
}

func (k key) String() string { return k.start + k.kind + k.scope }

// inFormat1 returns the key that format 1 had for one of the usage's limits.
func (k key) inFormat1(n name) string { return k.start + n.String() + k.scope }

// keyText matches the key of buckets or of a window in either format, with no prefix.
var keyText = regexp.MustCompile(`^(\{[^}]+\}~?)([tlb]|[fs]\d+M?)(?:\.(\d\d?))?(:.+)?$`)

// parseKey returns the key in format 2 for a key of either format, and the name in the latter.
func parseKey(text string) (_ key, _ name, ok bool) {
	parts := keyText.FindStringSubmatch(text)
	if parts == nil {
		return key{}, name{}, false
	}
	k, n := key{start: parts[1], kind: parts[2], scope: parts[4]}, name{kind: parts[2]}
	n.place, _ = strconv.Atoi(parts[3]) // with none it is 0
	if k.kind == tokenKind || k.kind == leakyKind {
		k.kind = bucketKind
	}
	return k, n, true
}

// routingKey returns the first key of a script on the usage. A proxy picks the node by it.
func (k key) routingKey() string { return strings.TrimSuffix(k.start, "~") }

// Usage is one usage of format 2, and the names under which format 1 may have its parts.
type Usage struct {
	key   key
	names []name
	// isInOrder is set if names has an item for each bucket of the owner's list, in its order.
	isInOrder bool
}

// UsagesOf returns the usages of an account under one rule. inTier
// is the limits that the match would have without the account's own.
func UsagesOf(match *descriptors.Match, inTier []*descriptors.Limit) (usages []Usage) {
	owner := match.Owner()
	for _, l := range match.Limits {
		if l.Unlimited {
			continue
		}
		k, _, ok := parseKey(owner.Key(l.Limit, l.Scope, "", match.Shadow()))
		if !ok || slices.ContainsFunc(usages, func(u Usage) bool { return u.key == k }) {
			continue
		}
		usage := Usage{key: k, isInOrder: true}
		if l.IsBucket() {
			usage.names = ownBucketNames(match.Limits, inTier)
		} else {
			// The first window of a kind has the same key in both formats. Any other limit may have been a further one.
			for place := 1; place < len(match.Limits); place++ {
				usage.names = append(usage.names, name{k.kind, place})
			}
		}
		if len(usage.names) > 0 {
			usages = append(usages, usage)
		}
	}
	return usages
}

// kindOfBucket returns a bucket's kind in format 1, or "" for any other limit.
func kindOfBucket(l *descriptors.Limit) string {
	switch {
	case l.Unlimited || !l.IsBucket():
		return ""
	case l.Algorithm == ratelimit.LeakyBucket:
		return leakyKind
	}
	return tokenKind
}

// ownBucketNames returns the name of each bucket among an account's limits. An own limit had the
// name of the tier's limit in its place if that was of its kind, and otherwise one that the tier lacks.
func ownBucketNames(limits, inTier []*descriptors.Limit) (names []name) {
	if len(inTier) != len(limits) {
		inTier = limits
	}
	counts, places := map[string]int{}, make([]int, len(inTier))
	for i, l := range inTier {
		places[i] = counts[kindOfBucket(l)]
		counts[kindOfBucket(l)]++
	}
	for i, l := range limits {
		switch kind := kindOfBucket(l); kind {
		case "":
		case kindOfBucket(inTier[i]):
			names = append(names, name{kind, places[i]})
		default:
			names = append(names, name{kind, counts[kind]})
			counts[kind]++
		}
	}
	return names
}
