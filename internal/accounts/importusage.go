package accounts

import (
	"context"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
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

// accountUsage is an imported usage that has been checked.
type accountUsage struct {
	account string
	ImportedUsage
}

// importUsage checks the usage that a file gives for an account, which is to have a contract, and
// keeps it for after the commit. An account that exists gets it only with Update, so that an old
// file does not fill a later period.
func (r *importRun) importUsage(row *ImportedAccount, contract Contract, bad *BadRows) {
	if len(row.Usage) == 0 {
		return
	}
	var names []string
	if tier := r.inForce(descriptors.TierID(contract.Tier)); tier != nil {
		for _, l := range requestTerms(contract).Own.Over(tier).Limits {
			if !l.Unlimited && descriptors.IsQuota(l.Limit) {
				names = append(names, l.Name)
			}
		}
	}
	exists := r.account(row.ID).Tier != ""
	for _, usage := range row.Usage {
		switch {
		case len(names) == 0: // one file may have accounts with a quota and without
		case usage.Limit == "" && len(names) > 1:
			bad.Add(usage.Line, refuse(Invalid, "quota_name", "the tier has several quotas, so name one"+suggest.Hint("", names)))
		case usage.Limit != "" && !slices.Contains(names, usage.Limit):
			bad.Add(usage.Line, refuse(Invalid, "quota_name", "the tier has no quota of that name"+suggest.Hint(usage.Limit, names)))
		case exists && !r.options.Update:
			r.result.UsageSkipped++
		default:
			r.result.UsageSet++
			r.usage = append(r.usage, accountUsage{row.ID, usage})
		}
	}
}

// raiseUsage brings the quotas of accounts that have just been imported up to what they had
// used. It lowers none, so an import that is run again changes nothing.
func (r *Registry) raiseUsage(ctx context.Context, domain string, list []accountUsage) error {
	const accountsAtOnce = 10_000
	rules := r.options.Rules().Domain(domain)
	if r.ledger == nil || rules == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	for some := range slices.Chunk(list, accountsAtOnce) {
		var sets []explain.ClientLimit
		for _, usage := range some {
			limits := explain.AccountLimits(rules, usage.account, r)
			at := slices.IndexFunc(limits, func(l explain.ClientLimit) bool {
				return l.Charge.Quota != nil && (usage.Limit == "" || usage.Limit == l.Limit.Name)
			})
			if at >= 0 {
				limits[at].Charge.Op, limits[at].Charge.Cost = ratelimit.Set, usage.Used
				sets = append(sets, limits[at])
			}
		}
		if err := r.setIfLower(ctx, sets); err != nil {
			return refuse(Unavailable, "", fmt.Sprintf("the accounts were imported, but not all their usage; import again with update: %v", err))
		}
	}
	return nil
}

// setIfLower carries out those charges that would raise what a quota has included.
func (r *Registry) setIfLower(ctx context.Context, sets []explain.ClientLimit) error {
	const chargesPerCall = 200
	for some := range slices.Chunk(sets, chargesPerCall) {
		reads := slices.Clone(some)
		for i := range reads {
			// Shadow keeps a quota that is used up from refusing the call.
			reads[i].Charge.Op, reads[i].Charge.Cost, reads[i].Charge.Shadow = ratelimit.Spend, 0, true
		}
		results, err := r.spend(ctx, reads)
		if err != nil {
			return err
		}
		var lower []explain.ClientLimit
		for i, set := range some {
			if uint64(results[i].Quota.Counts.Included.Net()) < set.Charge.Cost {
				lower = append(lower, set)
			}
		}
		if _, err := r.spend(ctx, lower); err != nil {
			return err
		}
	}
	return r.confirmSetQuotas(ctx, sets)
}
