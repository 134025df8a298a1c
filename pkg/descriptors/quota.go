package descriptors

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file has what only a quota has: credit, overage, and the percents to notify at.

// IsPaid reports whether the limit is a quota that admits more than its size, from
// credit or as overage. A tier has at most one such limit in a scope.
func (l *Limit) IsPaid() bool { return l.Credit || l.MaxOverage > 0 }

// isNamedQuota reports whether the limit may have the keys of a quota.
func (l *Limit) isNamedQuota() bool { return l.Name != "" && !l.Unlimited && IsQuota(l.Limit) }

// describeQuotaKeys returns the words that follow the limit's size and window, or "".
func (l *Limit) describeQuotaKeys() string {
	var text string
	if l.Credit {
		text += ", then credit"
	}
	if l.MaxOverage > 0 {
		text += fmt.Sprintf(", then up to %d of overage", l.MaxOverage)
	}
	if len(l.NotifyAt) > 0 {
		percents := make([]string, len(l.NotifyAt))
		for i, percent := range l.NotifyAt {
			percents[i] = strconv.Itoa(int(percent)) + "%"
		}
		text += "; notifies at " + strings.Join(percents, ", ")
	}
	return text
}

// secondPaidQuota returns the indexes of the first two paid quotas that share a scope, or absent.
func secondPaidQuota(limits []*Limit) (first, second int) {
	for second, l := range limits {
		first := slices.IndexFunc(limits[:second], l.competesWith)
		if first >= 0 {
			return first, second
		}
	}
	return absent, absent
}

// competesWith reports whether two limits are paid quotas of one scope, which would both charge for one cost.
func (l *Limit) competesWith(other *Limit) bool {
	return l.IsPaid() && other.IsPaid() && ScopeID(l.Scope) == ScopeID(other.Scope)
}

// checkPaidQuotas returns an error if a scope has more than one paid quota.
func checkPaidQuotas(limits []*Limit) error {
	first, second := secondPaidQuota(limits)
	if first == absent {
		return nil
	}
	return fmt.Errorf("only one quota in a scope may have credit or max_overage, and both %q and %q do; "+
		"give one of them credit: false and max_overage: 0", limits[first].Name, limits[second].Name)
}

// inheritQuotaKeys gives an account's own limit those keys of the tier's limit that it does not have itself.
func (l *Limit) inheritQuotaKeys(inTier *Limit) {
	if !l.creditGiven {
		l.Credit = inTier.Credit
	}
	if !l.maxOverageGiven {
		l.MaxOverage = inTier.MaxOverage
	}
	if l.NotifyAt == nil {
		l.NotifyAt = inTier.NotifyAt
	}
	l.dropUnusableQuotaKeys()
}

// mergeQuotaKeys takes from the file each key of a quota that the override left as the base had it.
func (l *Limit) mergeQuotaKeys(base, edited, file *Limit) {
	if edited.Credit == base.Credit {
		l.Credit, l.creditGiven = file.Credit, file.creditGiven
	}
	if edited.MaxOverage == base.MaxOverage {
		l.MaxOverage, l.maxOverageGiven = file.MaxOverage, file.maxOverageGiven
	}
	if slices.Equal(edited.NotifyAt, base.NotifyAt) {
		l.NotifyAt = file.NotifyAt
	}
}

func sameQuotaKeys(a, b *Limit) bool {
	return a.Credit == b.Credit && a.MaxOverage == b.MaxOverage && slices.Equal(a.NotifyAt, b.NotifyAt)
}

// dropUnusableQuotaKeys removes the keys that a merge has left on a limit which cannot have them.
func (l *Limit) dropUnusableQuotaKeys() {
	if !l.isNamedQuota() {
		l.makeUnpaid()
		l.NotifyAt = nil
	}
	if l.Size == 0 {
		l.NotifyAt = nil
	}
}

func (l *Limit) makeUnpaid() {
	l.Credit, l.creditGiven = false, false
	l.MaxOverage, l.maxOverageGiven = 0, false
}

// keepOnePaidQuota leaves each scope of a merged list with at most one paid quota. That is the
// first that is also paid in preferred, or else the first. It replaces the others with copies.
func keepOnePaidQuota(limits, preferred []*Limit) {
	isPreferred := func(l *Limit) bool {
		return slices.ContainsFunc(preferred, func(p *Limit) bool { return p.Name == l.Name && p.IsPaid() })
	}
	for {
		first, second := secondPaidQuota(limits)
		if first == absent {
			return
		}
		unpaid := second
		if isPreferred(limits[second]) && !isPreferred(limits[first]) {
			unpaid = first
		}
		limits[unpaid] = new(*limits[unpaid])
		limits[unpaid].makeUnpaid()
	}
}
