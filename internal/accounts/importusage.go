package accounts

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/progress"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// ImportedUsage is how much of a quota an account has used in its current period, before it came here.
type ImportedUsage struct {
	// Limit is the quota's name. It may be "" if the account has only one.
	Limit *string
	Used  uint64
	// Next is the account's usage of another quota, or nil.
	Next *ImportedUsage
	// Line is that of its row.
	Line int32
	// isDue is set if it is to be set once the accounts are committed.
	isDue bool
}

// AccountUsage is an imported usage that has been checked.
type AccountUsage struct {
	// Limit is as in [ImportedUsage].
	Account, Limit string
	Used           uint64
}

// accountsPerRaise is for how many accounts the usage is set at once.
const accountsPerRaise = 10_000

// raiseUsage passes the usage that is due to a function, and lets go of the file's accounts as it does.
func (f *ImportFile) raiseUsage(ctx context.Context, raise func([]AccountUsage) error) error {
	advance := progress.Begin(ctx, "Setting usage", len(f.Accounts))
	for some := range slices.Chunk(f.Accounts, accountsPerRaise) {
		var due []AccountUsage
		for _, account := range some {
			for usage := account.Usage; usage != nil; usage = usage.Next {
				if usage.isDue {
					due = append(due, AccountUsage{account.ID, *usage.Limit, usage.Used})
				}
			}
		}
		clear(some)
		if len(due) > 0 {
			if err := raise(due); err != nil {
				return err
			}
		}
		advance(len(some))
	}
	return nil
}

// importUsage checks the usage that a file gives for an account, which is to have a contract, and
// keeps it for after the commit. An account that exists gets it only with Update, so that an old
// file does not fill a later period.
func (r *importRun) importUsage(row *ImportedAccount, contract live.Contract) {
	if row.Usage == nil {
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
	for usage := row.Usage; usage != nil; usage = usage.Next {
		usage.isDue = false
		switch limit := *usage.Limit; {
		case len(names) == 0: // one file may have accounts with a quota and without
		case limit == "" && len(names) > 1:
			r.bad.Add(int(usage.Line), apierror.New(apierror.Invalid, "quota_name", "the tier has several quotas, so name one"+suggest.Hint("", names)))
		case limit != "" && !slices.Contains(names, limit):
			r.bad.Add(int(usage.Line), apierror.New(apierror.Invalid, "quota_name", "the tier has no quota of that name"+suggest.Hint(limit, names)))
		case exists && !r.options.Update:
			r.result.UsageSkipped++
		default:
			r.result.UsageSet++
			usage.isDue = true
		}
	}
}
