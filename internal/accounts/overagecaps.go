package accounts

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// OverageCaps is the most overage that an account allows itself in a period, by the name of the quota.
type OverageCaps map[string]WholeNumber

// storedOverageCaps reads [Contract.OverageCaps]. It returns nil for none.
func storedOverageCaps(text string) map[string]uint64 {
	if text == "" {
		return nil
	}
	var caps map[string]uint64
	_ = json.Unmarshal([]byte(text), &caps) // it was checked before it was stored
	return caps
}

// overageCapsText is the stored form of caps. Equal caps have equal text.
func overageCapsText(caps map[string]uint64) string {
	if len(caps) == 0 {
		return ""
	}
	return string(asJSON(caps))
}

// validOverageCaps reports whether a text is caps as they would be stored.
func validOverageCaps(text string) bool {
	caps := storedOverageCaps(text)
	for name, amount := range caps {
		if !descriptors.ValidName(name) || amount > ratelimit.MaxWindowSize {
			return false
		}
	}
	return text == overageCapsText(caps)
}

// checkedOverageCaps returns the stored form of the caps that are given for a contract. A cap
// that it has already passes unchecked, since caps stay when the account changes tier.
func (v view) checkedOverageCaps(given OverageCaps, c Contract) (string, error) {
	before, allowed := storedOverageCaps(c.OverageCaps), v.maxOverages(c)
	caps := map[string]uint64{}
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, amount := CleanName(spelling), uint64(given[spelling])
		former, hadCap := before[name]
		_, isRepeated := caps[name]
		switch {
		case given[spelling] < 0:
			return "", refuse(Invalid, "overage_caps", "a cap cannot be negative; 0 allows no overage")
		case isRepeated:
			return "", refuse(Invalid, "overage_caps", "it names one limit twice")
		case hadCap && amount == former: // it stays as it is
		case len(allowed) == 0:
			return "", refuse(Invalid, "overage_caps", "the account's tier has no limit with max_overage, so there is nothing to cap")
		case allowed[name] == 0:
			hint := suggest.Hint(name, slices.Sorted(maps.Keys(allowed)))
			return "", refuse(Invalid, "overage_caps", "each needs the name of a limit with max_overage on the account's tier"+hint)
		case amount > allowed[name]:
			return "", refuse(Invalid, "overage_caps", fmt.Sprintf("the cap on %q cannot be above its max_overage, which is %d", name, allowed[name]))
		}
		caps[name] = amount
	}
	return overageCapsText(caps), nil
}

// maxOverages returns the max_overage of each limit that has one under a contract, by the
// limit's name. If a move to another tier is planned, it is the larger of the two tiers'.
func (v view) maxOverages(c Contract) map[string]uint64 {
	largest := map[string]uint64{}
	for _, terms := range []descriptors.Terms{requestTerms(c), requestTerms(c.afterMove())} {
		tier := v.inForce(terms.Tier)
		if tier == nil {
			continue
		}
		for _, l := range terms.Own.Over(tier).Limits {
			if l.MaxOverage > 0 {
				largest[l.Name] = max(largest[l.Name], l.MaxOverage)
			}
		}
	}
	return largest
}
