package admin

import "github.com/tollgate-rls/tollgate/internal/accounts"

// LimitPath names the limits that have one name outside tiers.
type LimitPath struct {
	DomainPath
	Name string `path:"name" doc:"The name of a limit in a rule."`
}

// LimitIfMatch names a limit whose override is to change.
type LimitIfMatch struct {
	LimitPath
	Precondition
}

// LimitsQuery asks for a page of named limits.
type LimitsQuery struct {
	DomainPath
	Overridden bool `query:"overridden" doc:"Only those with an override in force."`
	PageQuery
}

// The operations on the named limits outside tiers.
var (
	ListLimits = declare(Spec{
		ID: "listLimits", Route: "GET /domains/{domain}/limits", Role: Reader,
		Summary: "List the named limits outside tiers, as in the rules and as overridden",
	}, func(r request, p LimitsQuery, _ None) (accounts.Page[accounts.NamedLimit], error) {
		return r.registry.Limits.List(p.Domain, p.Overridden, p.query())
	})

	GetLimit = declare(Spec{
		ID: "getLimit", Route: "GET /domains/{domain}/limits/{name}", Role: Reader,
		Summary:     "Read a named limit",
		Description: "Its etag is the one to send as If-Match when changing its override.",
	}, func(r request, p LimitPath, _ None) (accounts.NamedLimit, error) {
		return r.registry.Limits.Get(p.Domain, p.Name)
	})

	OverrideLimit = declare(Spec{
		ID: "overrideLimit", Route: "PUT /domains/{domain}/limits/{name}/override", Role: Admin,
		Summary: "Override a named limit until a time",
		Description: "Give the keys to change, or the whole limit. The override keeps only what differs from the rules, so the " +
			"rest follows them. It applies to every rule with a limit of that name, and takes the place of any earlier override.",
	}, func(r request, p LimitIfMatch, override accounts.LimitOverride) (accounts.NamedLimit, error) {
		return r.registry.Limits.Override(r.ctx, p.Domain, p.Name, override, p.IfMatch)
	})

	RevertLimit = declare(Spec{
		ID: "revertLimit", Route: "DELETE /domains/{domain}/limits/{name}/override", Role: Admin,
		Summary: "Go back to the rules before the override expires",
	}, func(r request, p LimitIfMatch, _ None) (accounts.NamedLimit, error) {
		return r.registry.Limits.Revert(r.ctx, p.Domain, p.Name, p.IfMatch)
	})
)
