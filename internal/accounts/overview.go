package accounts

import (
	"slices"

	"github.com/tollgate-rls/tollgate/internal/rules/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Domain sums up a domain.
type Domain struct {
	Name      string   `json:"name"`
	Tiers     []string `json:"tiers"`
	Scopes    []string `json:"scopes" doc:"The scopes in which a rule looks up API keys. The one with no name is default."`
	Accounts  int      `json:"accounts"`
	TakesKeys bool     `json:"takes_keys" doc:"Whether any rule looks up API keys. If none does, accounts do nothing."`
}

// Domains lists the domains that have rules or accounts.
func (r *Registry) Domains() (Page[Domain], error) {
	rules, domains := r.options.Rules(), []Domain{}
	names := append(rules.DomainNames(), r.state().domainNames()...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		domain, err := read(r, name, func(v view) (Domain, error) {
			d := Domain{Name: name, Tiers: v.rules.TierNames(), Scopes: v.rules.KeyScopeNames(), TakesKeys: v.rules.TakesKeys()}
			v.eachAccount(func(_, _, _ string) { d.Accounts++ })
			return d, nil
		})
		if err != nil {
			return Page[Domain]{}, err
		}
		if domain.Accounts > 0 || rules.Domain(name) != nil {
			domains = append(domains, domain)
		}
	}
	return Page[Domain]{Items: domains, Total: len(domains)}, nil
}

// CheckStoredDomain returns an error if the replica has no database, or if neither the rules nor the records have a domain.
func (r *Registry) CheckStoredDomain(name string) error {
	if err := r.needDatabase(); err != nil {
		return err
	}
	_, err := read(r, name, func(view) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Explain describes what a request would reach, live data included.
func (r *Registry) Explain(request *descriptors.Request) []explain.Explanation {
	return explain.Request(r.options.Rules(), request, r)
}
