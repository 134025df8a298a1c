package accounts

import (
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// ImportedUsage is how much of a quota an account has used in its current period, before it came here.
type ImportedUsage struct {
	// Line is that of its row.
	Line int
	// Limit is the quota's name. It may be "" if the account has only one.
	Limit string
	Used  uint64
}

// AccountUsage is an imported usage that has been checked.
type AccountUsage struct {
	Account string
	ImportedUsage
}

// importUsage checks the usage that a file gives for an account, which is to have a contract, and
// keeps it for after the commit. An account that exists gets it only with Update, so that an old
// file does not fill a later period.
func (r *importRun) importUsage(row *ImportedAccount, contract live.Contract, bad *BadRows) {
	if len(row.Usage) == 0 {
		return
	}
	var names []string
	if tier := r.inForce(descriptors.TierID(contract.Tier)); tier != nil {
		for _, l := range contract.Parse().Own.Over(tier).Limits {
			if !l.Unlimited && descriptors.IsQuota(l.Limit) {
				names = append(names, l.Name)
			}
		}
	}
	exists := r.Account(row.ID).Tier != ""
	for _, usage := range row.Usage {
		switch {
		case len(names) == 0: // one file may have accounts with a quota and without
		case usage.Limit == "" && len(names) > 1:
			bad.Add(usage.Line, apierror.New(apierror.Invalid, "quota_name", "the tier has several quotas, so name one"+suggest.Hint("", names)))
		case usage.Limit != "" && !slices.Contains(names, usage.Limit):
			bad.Add(usage.Line, apierror.New(apierror.Invalid, "quota_name", "the tier has no quota of that name"+suggest.Hint(usage.Limit, names)))
		case exists && !r.options.Update:
			r.result.UsageSkipped++
		default:
			r.result.UsageSet++
			r.usage = append(r.usage, AccountUsage{row.ID, usage})
		}
	}
}
