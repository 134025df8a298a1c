package accounts

import (
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// view is one domain's rules and records, at one time.
type view struct {
	name string
	// rules are empty for a domain that has only records left.
	rules *descriptors.Domain
	*domain
	now Seconds
	// pending has overrides of tiers, by id, that count in place of the stored ones.
	pending map[string]tier
}

func newView(rules *descriptors.Rules, s *state, name string, now Seconds) (view, error) {
	v := view{name: name, rules: rules.Domain(name), domain: s.domain(name), now: now}
	if v.rules != nil {
		return v, nil
	}
	v.rules = &descriptors.Domain{Name: name}
	if v.domain == emptyDomain {
		return v, unknownName(NotFound, "domain", name, rules.DomainNames())
	}
	return v, nil
}

// read runs a function on a domain that does not change meanwhile.
func read[T any](r *Registry, name string, run func(view) (T, error)) (none T, err error) {
	if !r.Loaded() {
		return none, errNotLoaded
	}
	s := r.state()
	s.mu.RLock()
	defer s.mu.RUnlock()
	v, err := newView(r.options.Rules(), s, name, SecondsOf(r.options.Clock.Now()))
	if err != nil {
		return none, err
	}
	return run(v)
}
