package admin

import "github.com/tollgate-rls/tollgate/internal/accounts"

// TierPath names a tier.
type TierPath struct {
	DomainPath
	Tier string `path:"tier"`
}

// TierIfMatch names a tier whose override is to change.
type TierIfMatch struct {
	TierPath
	Precondition
}

// The operations on tiers.
var (
	ListTiers = declare(Spec{
		ID: "listTiers", Route: "GET /domains/{domain}/tiers", Role: Reader,
		Summary: "List the tiers, as in the rules and as overridden",
	}, func(r request, p DomainPath, _ None) (accounts.Page[accounts.Tier], error) {
		return r.registry.Tiers.List(p.Domain)
	})

	GetTier = declare(Spec{
		ID: "getTier", Route: "GET /domains/{domain}/tiers/{tier}", Role: Reader,
		Summary:     "Read a tier",
		Description: "Its etag is the one to send as If-Match when changing its override.",
	}, func(r request, p TierPath, _ None) (accounts.Tier, error) {
		return r.registry.Tiers.Get(p.Domain, p.Tier)
	})

	OverrideTier = declare(Spec{
		ID: "overrideTier", Route: "PUT /domains/{domain}/tiers/{tier}/override", Role: Admin,
		Summary:     "Override a tier's limits",
		Description: "Give all of the tier's limits. The override keeps only what differs from the rule file, so the rest follows the file.",
	}, func(r request, p TierIfMatch, override accounts.TierOverride) (accounts.Tier, error) {
		return r.registry.Tiers.Override(r.ctx, p.Domain, p.Tier, override, p.IfMatch)
	})

	RevertTier = declare(Spec{
		ID: "revertTier", Route: "DELETE /domains/{domain}/tiers/{tier}/override", Role: Admin,
		Summary: "Go back to the rule file",
	}, func(r request, p TierIfMatch, _ None) (accounts.Tier, error) {
		return r.registry.Tiers.Revert(r.ctx, p.Domain, p.Tier, p.IfMatch)
	})
)
