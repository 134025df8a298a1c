package descriptors

import (
	"slices"
	"strconv"
	"strings"
)

// absent is the index of a limit that a list does not have.
const absent = -1

func isAbsent(index int) bool { return index == absent }

// unnamedPrefix begins what messages and "formerly" call a limit that has no name.
// The first such limit of a scope is unnamed-1.
const unnamedPrefix = "unnamed-"

// limitID is what a limit is known by in its list: its name, and then its former names.
type limitID struct {
	names []string
	// scope matters only for a name with [unnamedPrefix], since each scope counts from 1.
	scope string
}

// idsOf returns the id of each limit of a list.
func idsOf(limits []*Limit) []limitID {
	ids := make([]limitID, len(limits))
	for i, l := range limits {
		if l.Name != "" {
			ids[i] = limitID{names: append([]string{l.Name}, l.Formerly...), scope: l.Scope}
		}
	}
	for i, l := range limits {
		// A limit that has since been named keeps its number, so the others keep theirs.
		for number := 1; ids[i].names == nil; number++ {
			id := limitID{names: []string{unnamedPrefix + strconv.Itoa(number)}, scope: l.Scope}
			if !slices.ContainsFunc(ids, id.sharesNameWith) {
				ids[i] = id
			}
		}
	}
	return ids
}

func isUnnamed(name string) bool { return strings.HasPrefix(name, unnamedPrefix) }

// present returns the id without its former names.
func (id limitID) present() limitID {
	return limitID{names: id.names[:min(1, len(id.names))], scope: id.scope}
}

func (id limitID) sharesNameWith(other limitID) bool {
	return slices.ContainsFunc(id.names, func(name string) bool {
		return slices.Contains(other.names, name) && (id.scope == other.scope || !isUnnamed(name))
	})
}

// pairByID returns, for each id of from, the index of the same limit in to, or absent.
// No index comes twice, and a present name goes before a former one.
func pairByID(from, to []limitID) []int {
	return pairUp(from, to, func(a, b limitID) bool { return a.present().sharesNameWith(b.present()) }, limitID.sharesNameWith)
}

// pairUp returns, for each item of from, the index of an item of to that matches it, or absent.
// It tries each way to match in turn, and first at the same index. No index comes twice.
func pairUp[T any](from, to []T, ways ...func(a, b T) bool) []int {
	pairs := slices.Repeat([]int{absent}, len(from))
	for _, matches := range ways {
		try := func(i, j int) {
			if pairs[i] == absent && matches(from[i], to[j]) && !slices.Contains(pairs, j) {
				pairs[i] = j
			}
		}
		for i := range min(len(from), len(to)) {
			try(i, i)
		}
		for i := range from {
			for j := range to {
				try(i, j)
			}
		}
	}
	return pairs
}

// HasName reports whether a name is the limit's, or one that it had formerly.
func (l *Limit) HasName(name string) bool { return name == l.Name || slices.Contains(l.Formerly, name) }

// firstName is the name under which the limit's usage is kept.
func (l *Limit) firstName() string {
	if len(l.Formerly) > 0 {
		return l.Formerly[0]
	}
	return l.Name
}

// WithPresentNames returns copies of limits that patch the tier, each with the name and the former
// names that the tier has for it. So a replica that is still on earlier rules finds their limits too.
// The tier may be nil.
func (t *Tier) WithPresentNames(limits []*Limit) []*Limit {
	if t == nil {
		return limits
	}
	renamed := make([]*Limit, len(limits))
	for i, at := range pairByID(idsOf(limits), idsOf(t.Limits)) {
		l := new(*limits[i])
		if at != absent {
			l.Name, l.Formerly = t.Limits[at].Name, t.Limits[at].Formerly
		}
		if at != absent && slices.ContainsFunc(l.Formerly, isUnnamed) {
			l.Scope = t.Limits[at].Scope
		}
		renamed[i] = l
	}
	return renamed
}
