package accounts

import (
	"slices"

	"github.com/tollgate-rls/tollgate/internal/explain"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Domain sums up a domain.
type Domain struct {
	Name     string   `json:"name"`
	Tiers    []string `json:"tiers"`
	Accounts int      `json:"accounts"`
	// TakesKeys is set if some rule has tier_from: api_keys. Otherwise accounts do nothing.
	TakesKeys bool `json:"takes_keys"`
}

// Domains lists the domains that have rules or accounts.
func (r *Registry) Domains() (Page[Domain], error) {
	rules, domains := r.options.Rules(), []Domain{}
	names := append(rules.DomainNames(), r.state.domainNames()...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		domain, err := view(r, name, func(s scope) (Domain, error) {
			d := Domain{Name: name, Tiers: s.rules.TierNames(), TakesKeys: s.rules.TakesKeys()}
			s.eachAccount(func(_, _, _ string) { d.Accounts++ })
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

// Audit lists changes, newest first. A domain or a subject that is not "" must match.
func (r *Registry) Audit(domain, subject string, q Query) (Page[Event], error) {
	if !r.Loaded() {
		return Page[Event]{}, errNotLoaded
	}
	p, page := newPager(q), Page[Event]{Items: []Event{}}
	subject = cleanName(subject)
	r.state.mu.RLock()
	defer r.state.mu.RUnlock()
	for _, stored := range slices.Backward(r.state.events) {
		e := *stored
		if domain != "" && e.Domain != domain || subject != "" && e.Subject != subject || !p.finds(e.Action) && !p.finds(e.Subject) {
			continue
		}
		switch page.Total++; {
		case p.After != "" && e.ID >= p.After:
		case len(page.Items) < p.Limit:
			e.At = e.At.UTC()
			page.Items = append(page.Items, e)
		default:
			page.Next = page.Items[p.Limit-1].ID
		}
	}
	return page, nil
}

// Explain describes what a request would reach, live data included.
func (r *Registry) Explain(request *descriptors.Request) []explain.Explanation {
	return explain.Request(r.options.Rules(), request, r)
}
