package accounts

import (
	"context"
	"fmt"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
)

// maxUsagesAtOnce bounds the accounts of one [Registry.Usages], and so the time for which it holds up Redis.
const maxUsagesAtOnce = 100

// Usages reads the limits of several accounts in one call to the store, and spends
// nothing. The result keeps their order, and leaves out any that does not exist.
func (r *Registry) Usages(ctx context.Context, domain string, ids []string) (Page[Usage], error) {
	if len(ids) > maxUsagesAtOnce {
		return Page[Usage]{}, refuse(Invalid, "accounts", fmt.Sprintf("give at most %d", maxUsagesAtOnce))
	}
	var limits []explain.ClientLimit
	usages, err := read(r, domain, func(v view) ([]Usage, error) {
		usages := []Usage{}
		for _, id := range ids {
			account, err := v.findAccount(CleanName(id))
			if err != nil {
				continue
			}
			own := explain.AccountLimits(v.rules, account.ID, r)
			limits = append(limits, own...)
			usages = append(usages, Usage{Account: account.ID, Tier: account.Tier, Limits: make([]LimitUsage, len(own))})
		}
		return usages, nil
	})
	if err != nil {
		return Page[Usage]{}, err
	}

	levels, err := r.measure(ctx, limits)
	if err != nil {
		return Page[Usage]{}, usageUnreadable(err)
	}
	for _, usage := range usages {
		taken := copy(usage.Limits, levels)
		levels = levels[taken:]
	}
	return Page[Usage]{Items: usages, Total: len(usages)}, nil
}
