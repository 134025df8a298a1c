package accounts

import (
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// view is one domain's rules and records, at one time.
type view struct {
	name string
	// rules are empty for a domain that has only records left.
	rules *descriptors.Domain
	*live.Domain
	now live.Seconds
	// pending has overrides of tiers, by id, that count in place of the stored ones.
	pending map[string]live.Tier
}

func newView(rules *descriptors.Rules, s *live.State, name string, now live.Seconds) (view, error) {
	v := view{name: name, rules: rules.Domain(name), Domain: s.Domain(name), now: now}
	if v.rules != nil {
		return v, nil
	}
	v.rules = &descriptors.Domain{Name: name}
	if !s.HasDomain(name) {
		return v, apierror.UnknownName(apierror.NotFound, "domain", name, rules.DomainNames())
	}
	return v, nil
}

// read runs a function on a domain that does not change meanwhile.
func read[T any](b *backend, name string, run func(view) (T, error)) (none T, err error) {
	if !b.copy.Loaded() {
		return none, apierror.ErrNotLoaded
	}
	s := b.copy.State()
	s.RLock()
	defer s.RUnlock()
	v, err := newView(b.options.Rules(), s, name, live.SecondsOf(b.options.Clock.Now()))
	if err != nil {
		return none, err
	}
	return run(v)
}
