package descriptors

import (
	"cmp"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file merges three versions of a tier: the base, the one that an override
// made of it, called edited, and the one that the file has now.

// mergedLimit is one limit of the result.
type mergedLimit struct {
	Limit
	// inFile is its index in the file's version, or absent.
	inFile int
	// namedByFile is set if its name is not the one that the override gave.
	namedByFile bool
}

// mergeTier returns the file's limits with the changes that lead from base to
// edited. Each of the scopes has a limit in the result if it has one in the file.
func mergeTier(base []*Limit, edited, file *Tier, scopes []string) []*Limit {
	// A tier that the override made unlimited stays so, whatever the file adds.
	if edited.Unlimited() && !NewTier(file.Name, base).Unlimited() {
		return edited.Limits
	}
	// An override says nothing about a scope in which it has no limit.
	base = slices.DeleteFunc(slices.Clone(base), func(l *Limit) bool {
		return slices.Contains(scopes, l.Scope) && len(edited.In(l.Scope)) == 0
	})
	merged := mergeLists(base, edited.Limits, file.Limits)
	merged = coverScopes(merged, file, scopes)
	limits := withUniqueNames(merged)
	for _, l := range limits {
		l.dropUnusableQuotaKeys()
	}
	keepOnePaidQuota(limits, edited.Limits)
	return limits
}

// mergeLists keeps what the override added or changed, drops what it removed, and
// takes the rest from the file. The order is the file's, unless the override changed it.
func mergeLists(base, edited, file []*Limit) []mergedLimit {
	editedToBase, baseToFile := pairLimits(edited, base), pairLimits(base, file)
	var merged []mergedLimit
	var added []*Limit
	for i, l := range edited {
		inBase := editedToBase[i]
		switch {
		case inBase == absent:
			added = append(added, l)
			merged = append(merged, mergedLimit{Limit: *l, inFile: absent})
		case baseToFile[inBase] != absent:
			inFile := baseToFile[inBase]
			limit := mergeFields(base[inBase], l, file[inFile])
			merged = append(merged, mergedLimit{Limit: limit, inFile: inFile, namedByFile: limit.Name != l.Name})
		case !sameLimit(l, base[inBase]):
			// The file has removed it, but it was set on purpose.
			merged = append(merged, mergedLimit{Limit: *l, inFile: absent})
		}
	}
	for inFile, l := range file {
		isNew := !slices.Contains(baseToFile, inFile)
		addedByBoth := slices.ContainsFunc(added, func(other *Limit) bool { return sameRole(l, other) })
		if isNew && !addedByBoth {
			merged = append(merged, mergedLimit{Limit: *l, inFile: inFile, namedByFile: true})
		}
	}
	keptFromBase := slices.DeleteFunc(editedToBase, func(inBase int) bool { return inBase == absent })
	if slices.IsSorted(keptFromBase) {
		sortAsInFile(merged)
	}
	return merged
}

// sortAsInFile orders the limits that the file has, and leaves the others where they are.
func sortAsInFile(merged []mergedLimit) {
	sorted := slices.DeleteFunc(slices.Clone(merged), func(l mergedLimit) bool { return l.inFile == absent })
	slices.SortFunc(sorted, func(a, b mergedLimit) int { return cmp.Compare(a.inFile, b.inFile) })
	for i := range merged {
		if merged[i].inFile != absent {
			merged[i] = sorted[0]
			sorted = sorted[1:]
		}
	}
}

// coverScopes gives the file's limits to each scope that is left with none.
func coverScopes(merged []mergedLimit, file *Tier, scopes []string) []mergedLimit {
	mergedIsUnlimited := len(merged) == 1 && merged[0].Unlimited && merged[0].Scope == ""
	if file.Unlimited() && mergedIsUnlimited {
		return merged
	}
	for _, scope := range scopes {
		if slices.ContainsFunc(merged, func(l mergedLimit) bool { return l.Scope == scope }) {
			continue
		}
		for _, l := range file.In(scope) {
			limit := *l
			limit.Scope = scope // an unlimited tier's one limit names none
			merged = append(merged, mergedLimit{Limit: limit, inFile: absent, namedByFile: true})
		}
	}
	return merged
}

// withUniqueNames returns the limits. Where two have one name, the override's
// keeps it, and the other applies with no name.
func withUniqueNames(merged []mergedLimit) []*Limit {
	taken := map[string]bool{}
	for _, l := range merged {
		if !l.namedByFile {
			taken[l.Name] = true
		}
	}
	limits := make([]*Limit, len(merged))
	for i, l := range merged {
		if l.namedByFile && taken[l.Name] {
			l.Name = ""
		}
		taken[l.Name] = true
		limits[i] = &l.Limit
	}
	return limits
}

// mergeFields merges three versions of one limit.
func mergeFields(base, edited, file *Limit) Limit {
	merged := *edited
	merged.Name = mergeField(base.Name, edited.Name, file.Name)
	merged.Scope = mergeField(base.Scope, edited.Scope, file.Scope)
	merged.Limit, merged.Unlimited = mergeAllowance(base, edited, file)
	if sameOverdraft(edited, base) && !sameOverdraft(file, base) {
		merged.Overdraft, merged.overdraftGiven = file.Overdraft, file.overdraftGiven
	}
	if merged.Algorithm == ratelimit.Concurrent {
		merged.Overdraft, merged.overdraftGiven = ratelimit.NoOverdraft, false
	}
	if sameReplaces(edited, base) && !sameReplaces(file, base) {
		merged.Replaces = file.Replaces
	}
	merged.mergeQuotaKeys(base, edited, file)
	// One side may have given it a name that the other has it replace.
	merged.Replaces = slices.DeleteFunc(slices.Clone(merged.Replaces), func(name string) bool { return name == merged.Name })
	return merged
}

// mergeAllowance merges how much a limit allows.
func mergeAllowance(base, edited, file *Limit) (merged ratelimit.Limit, unlimited bool) {
	if sameAllowance(edited, base) {
		return file.Limit, file.Unlimited
	}
	// A bucket's figures mean nothing to a window, nor a window's to a bucket.
	if !sameFamily(edited, base) || !sameFamily(file, base) {
		return edited.Limit, edited.Unlimited
	}
	merged = edited.Limit
	merged.Algorithm = mergeField(base.Algorithm, edited.Algorithm, file.Algorithm)
	merged.PerSecond = mergeField(base.PerSecond, edited.PerSecond, file.PerSecond)
	merged.MaxDelay = mergeField(base.MaxDelay, edited.MaxDelay, file.MaxDelay)
	merged.Lease = mergeField(base.Lease, edited.Lease, file.Lease)
	// A count goes with its period, or 200 a day could become 200 a month.
	if edited.Size == base.Size && edited.Window == base.Window {
		merged.Size, merged.Window = file.Size, file.Window
	}
	return merged, false
}

// mergeField returns the override's value if it changed the base's, and otherwise the file's.
func mergeField[T comparable](base, edited, file T) T {
	if edited == base {
		return file
	}
	return edited
}
