package descriptors

import "slices"

// absent is the index of a limit that a list does not have.
const absent = -1

// pairings are the ways to tell that two limits are versions of one, the surest first.
var pairings = []func(a, b *Limit) bool{
	func(a, b *Limit) bool { return a.Name != "" && a.Name == b.Name },
	sameLimit,
	func(a, b *Limit) bool { return a.Scope == b.Scope && sameAllowance(a, b) },
	sameRole,
	sameScopeAndKind,
	func(a, b *Limit) bool { return unnamedInOneScope(a, b) && sameFamily(a, b) },
	unnamedInOneScope,
}

// pairLimits returns, for each limit of from, the index of its version in to, or absent.
func pairLimits(from, to []*Limit) []int {
	pairs := slices.Repeat([]int{absent}, len(from))
	taken := make([]bool, len(to))
	for _, matches := range pairings {
		try := func(i, j int) {
			if pairs[i] == absent && !taken[j] && matches(from[i], to[j]) {
				pairs[i], taken[j] = j, true
			}
		}
		// Of several that match, the one at the same index is the likeliest.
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

func sameLimit(a, b *Limit) bool {
	sameNameAndScope := a.Name == b.Name && a.Scope == b.Scope
	sameEffect := sameAllowance(a, b) && sameOverdraft(a, b) && sameReplaces(a, b) && sameQuotaKeys(a, b)
	return sameNameAndScope && sameEffect
}

// sameRole reports whether two limits have one name in one scope or, with no names, one kind.
func sameRole(a, b *Limit) bool {
	if unnamedInOneScope(a, b) {
		return sameScopeAndKind(a, b)
	}
	return a.Name == b.Name && a.Scope == b.Scope
}

func unnamedInOneScope(a, b *Limit) bool { return a.Name == "" && b.Name == "" && a.Scope == b.Scope }

// sameScopeAndKind reports whether two limits share their scope, algorithm and period.
func sameScopeAndKind(a, b *Limit) bool {
	return a.Scope == b.Scope && sameFamily(a, b) && a.Algorithm == b.Algorithm && a.Window == b.Window
}

// sameFamily reports whether both limits are buckets, windows, concurrent limits or unlimited.
func sameFamily(a, b *Limit) bool {
	if a.Unlimited || b.Unlimited {
		return a.Unlimited == b.Unlimited
	}
	return a.IsBucket() == b.IsBucket() && a.IsWindow() == b.IsWindow()
}

// sameAllowance reports whether two limits allow the same, by the same algorithm.
func sameAllowance(a, b *Limit) bool {
	if a.Unlimited || b.Unlimited {
		return a.Unlimited == b.Unlimited
	}
	return a.Limit == b.Limit
}

func sameOverdraft(a, b *Limit) bool { return a.Overdraft == b.Overdraft }

func sameReplaces(a, b *Limit) bool {
	return slices.Equal(slices.Sorted(slices.Values(a.Replaces)), slices.Sorted(slices.Values(b.Replaces)))
}
