package accounts

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Ledger is the record of accounts' quotas. Package ledger describes its methods.
type Ledger interface {
	Keeper(owner descriptors.QuotaOwner, window ratelimit.Window) ratelimit.Keeper
	Refresh(ctx context.Context)
	Sync(ctx context.Context) error
}

// UseLedger gives usage views and resets the floors of a ledger. Call it before [Registry.Serve].
func (r *Registry) UseLedger(ledger Ledger) { r.ledger = ledger }

// Stored returns the copy as live data that does not wait for [Registry.Serve]. The ledger
// needs the billing days before any key is admitted.
func (r *Registry) Stored() descriptors.Live { return stored{r} }

type stored struct{ registry *Registry }

func (s stored) In(name string) (descriptors.LiveDomain, bool) {
	if d := (*s.registry.state().domains.Load())[name]; d != nil {
		return d, true
	}
	return nil, true
}

// PaidUsage is what a quota with credit or overage has used beyond its own size.
type PaidUsage struct {
	FromCredit uint64 `json:"from_credit" doc:"The credit that was spent in this window."`
	Credit     uint64 `json:"credit" doc:"The credit that is left, with any that is held. It is 0 if the quota takes none."`
	Debt       uint64 `json:"debt" doc:"The credit that was spent beyond what was granted. The next grant makes it up."`
	Overage    uint64 `json:"overage"`
	MaxOverage uint64 `json:"max_overage" doc:"The tier's, or the account's own cap if that is lower."`
}

// showQuota adds what only a quota has to its level. For a paid one, Used is then only what the plan includes.
func (level *LimitUsage) showQuota(limit *explain.ClientLimit, result *ratelimit.QuotaResult) {
	level.Quota, level.Held = true, uint64(result.Held)
	if !limit.Limit.IsPaid() {
		return
	}
	terms, used := &limit.Charge.Quota.Terms, result.Counts.Net()
	level.Used = uint64(used.Included)
	level.Paid = &PaidUsage{
		FromCredit: uint64(used.Credit), Credit: uint64(terms.Left(&result.Counts).Credit), Debt: uint64(terms.Debt(&result.Counts)),
		Overage: uint64(used.Overage), MaxOverage: uint64(terms.MaxOverage),
	}
}

// spend sends the charges of some limits, each quota's with its floor. The result has an item for each limit
// that is not unlimited. A quota that is set is set in the ledger too, so that it stays so if the store is lost.
func (r *Registry) spend(ctx context.Context, limits []explain.ClientLimit) ([]ratelimit.Result, error) {
	var charges []ratelimit.Charge
	for _, limit := range limits {
		if quota := limit.Charge.Quota; quota != nil && r.ledger != nil {
			limit.Charge.Quota = new(*quota)
			limit.Charge.Quota.Keeper = r.ledger.Keeper(limit.Owner, limit.Charge.Limit.Window)
		}
		if !limit.Limit.Unlimited {
			charges = append(charges, limit.Charge)
		}
	}
	results, err := r.options.Usage.Spend(ctx, charges)
	if err != nil {
		return nil, err
	}
	for i, c := range charges {
		if setsQuota(c) && c.Quota.Keeper != nil {
			c.Quota.Keeper.Keep(nil, &results[i].Quota.Entry, c.Quota.Terms, ratelimit.Counted)
		}
	}
	return results, nil
}

func setsQuota(c ratelimit.Charge) bool { return c.Op == ratelimit.Set && c.Quota != nil }

// confirmSetQuotas waits until the ledger has the quotas that some limits' charges have set.
func (r *Registry) confirmSetQuotas(ctx context.Context, limits []explain.ClientLimit) error {
	if r.ledger == nil || !slices.ContainsFunc(limits, func(l explain.ClientLimit) bool { return setsQuota(l.Charge) }) {
		return nil
	}
	return r.ledger.Sync(ctx)
}
