package accounts

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/internal/quota"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Ledger is the record of accounts' quotas. Package ledger describes its methods.
type Ledger interface {
	Standing(domain, account, scope string) quota.Standing
	SetCounts(ctx context.Context, domain string, settings []quota.Setting) error
	RaiseCounts(ctx context.Context, domain string, settings []quota.Setting) error
}

// UseLedger has usage views and resets go through a ledger. Call it before [Registry.Serve].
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
	Credit     uint64 `json:"credit" doc:"The credit that is left."`
	Overage    uint64 `json:"overage"`
	MaxOverage uint64 `json:"max_overage" doc:"The tier's, or the account's own cap if that is lower."`
}

// termsOfQuota returns the terms of one of an account's quotas.
func (r *Registry) termsOfQuota(limit *explain.ClientLimit) quota.Terms {
	live, _ := r.In(limit.Domain)
	return quota.TermsOf(limit.Limit, limit.Account, live)
}

// allowanceOf returns what a limit allows if it is an account's paid quota, and otherwise nil.
func (r *Registry) allowanceOf(limit *explain.ClientLimit) *quota.Allowance {
	if !limit.IsAccountQuota() || !limit.Limit.IsPaid() {
		return nil
	}
	var standing quota.Standing
	if r.ledger != nil {
		standing = r.ledger.Standing(limit.Domain, limit.Account, descriptors.ScopeID(limit.Limit.Scope))
	}
	return new(standing.Allowance(&limit.Charge, r.termsOfQuota(limit)))
}

// showPaid splits the level of a paid quota. Used is then only what the plan includes.
func (level *LimitUsage) showPaid(allowance *quota.Allowance, charge *ratelimit.Charge, result *ratelimit.Result) {
	split, balance := allowance.Level(charge, result)
	level.Used = uint64(split.Included)
	level.Paid = &PaidUsage{
		FromCredit: uint64(split.FromCredit), Credit: uint64(balance),
		Overage: uint64(split.Overage), MaxOverage: uint64(allowance.MaxOverage),
	}
}

// settingOf returns the setting of a quota's count. limits are all of the account's, since
// the count has the terms of the paid quota that shares it, if there is one.
func (r *Registry) settingOf(limit *explain.ClientLimit, limits []explain.ClientLimit, used uint64) quota.Setting {
	for i := range limits {
		if limits[i].Charge.Key == limit.Charge.Key && limits[i].Limit.IsPaid() {
			limit = &limits[i]
		}
	}
	charge := limit.Charge
	charge.Op, charge.Cost = ratelimit.Spend, 0
	return quota.Setting{
		Account: limit.Account, Charge: charge, Scope: descriptors.ScopeID(limit.Limit.Scope),
		Terms: r.termsOfQuota(limit), Included: int64(used),
	}
}

// setQuotas carries out those charges that set an account's quota, through the ledger.
// It returns the limits with those charges turned into reads.
func (r *Registry) setQuotas(ctx context.Context, limits []explain.ClientLimit) ([]explain.ClientLimit, error) {
	if r.ledger == nil {
		return limits, nil
	}
	limits = slices.Clone(limits)
	var domain string
	var settings []quota.Setting
	for i := range limits {
		limit := &limits[i]
		if limit.Charge.Op != ratelimit.Set || !limit.IsAccountQuota() {
			continue
		}
		sameCount := func(s quota.Setting) bool { return s.Charge.Key == limit.Charge.Key }
		if !slices.ContainsFunc(settings, sameCount) {
			settings = append(settings, r.settingOf(limit, limits, limit.Charge.Cost))
		}
		domain = limit.Domain
		limit.Charge.Op, limit.Charge.Cost = ratelimit.Spend, 0
	}
	if len(settings) == 0 {
		return limits, nil
	}
	return limits, r.ledger.SetCounts(ctx, domain, settings)
}

// Credit returns an account's balances, by the id of each scope of the rules in which it was granted
// any. usage is the account's, and is more recent than the ledger for a quota that spends credit.
func (r *Registry) Credit(domain string, usage Usage) map[string]uint64 {
	rules := r.options.Rules().Domain(domain)
	live, _ := r.In(domain)
	balances := map[string]uint64{}
	if rules == nil || live == nil || r.ledger == nil {
		return balances
	}
	for _, scope := range rules.KeyScopes() {
		granted := int64(live.Granted(usage.Account, scope))
		if granted == 0 {
			continue
		}
		balances[scope] = uint64(max(0, granted-r.ledger.Standing(domain, usage.Account, scope).Spent))
		spendsCredit := slices.ContainsFunc(rules.MatchAccountScope(usage.Account, scope, r).Limits, func(l *descriptors.Limit) bool { return l.Credit })
		for _, level := range usage.Limits {
			if spendsCredit && level.Paid != nil && descriptors.ScopeID(level.Scope) == scope {
				balances[scope] = level.Paid.Credit
			}
		}
	}
	return balances
}

// creditSpent returns the credit that an account has spent in the scope with an id.
func (r *Registry) creditSpent(domain, account, scope string) int64 {
	if r.ledger == nil {
		return 0
	}
	return r.ledger.Standing(domain, account, scope).Spent
}
