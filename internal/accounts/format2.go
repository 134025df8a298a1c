package accounts

import (
	"context"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Formats 1 and 2 held two things that only the rules can make sense of: overrides of tiers
// that told limits apart by their likeness, and overage caps by the name of a quota.

// ConvertOlderRecords stores such records as they are stored today, with the effect and
// the stamps that they have. Call it before [live.Copy.Serve]. It passes over the override of a
// tier that is not known, and writes nothing if there are no others.
func (r *Registry) ConvertOlderRecords(ctx context.Context) error {
	convert := func(c *change) error {
		for _, name := range c.state.DomainNames() {
			e, _ := c.edit(name) // a domain that has records is always found
			e.convertOlderRecords()
		}
		return nil
	}
	if needed, _ := r.workOut(0, live.Stamp(r.options.Clock.Now().UnixMicro()), convert); needed.isEmpty() {
		return nil
	}
	return r.commitWithRetries(ctx, func(ctx context.Context, _ live.Head) (*change, error) {
		return r.lockThenWrite(ctx, r.options.Database.WriteLarge, convert)
	})
}

func (e *edit) convertOlderRecords() {
	converted := e.view
	converted.pending = map[string]live.Tier{}
	var tiers []live.TierRecord
	for key, t := range e.Tiers() {
		tiers = append(tiers, t.Record)
		if record := e.withOverrideByName(t.Record); record != t.Record {
			e.out.Tiers = append(e.out.Tiers, record)
			converted.pending[key.ID] = live.TierOf(record)
		}
	}
	stored := limitsOfRecords(tiers)
	for record := range e.Accounts() {
		if record.HasOnlyCapsByName() {
			record.Contract = converted.withCapsByScope(record.Contract, stored)
			e.out.Accounts = append(e.out.Accounts, record)
		}
	}
}

// withOverrideByName converts a tier's record if it is an older override, of a tier that is known.
func (v view) withOverrideByName(record live.TierRecord) live.TierRecord {
	isOlderOverride := record.Override && record.Limits != "" && !record.ByName
	inRules := v.inRules(descriptors.TierID(record.Name))
	if !isOlderOverride || inRules == nil || !live.Readable(record.Limits) {
		return record
	}
	limits := v.rules.OverrideInFormat2(live.StoredLimits(record.Base), live.TierOf(record).Parsed, inRules)
	record.Limits, record.Base, record.ByName = live.LimitsText(limits), live.LimitsText(inRules.Limits), true
	return record
}

// limitsOfRecords returns the limits of some tiers' records: their overrides, and their copies from the rules.
func limitsOfRecords(records []live.TierRecord) (limits []*descriptors.Limit) {
	for _, record := range records {
		limits = append(limits, live.StoredLimits(record.Limits)...)
	}
	return limits
}

// withCapsByScope gives each cap of an older contract to the scope of the quota that it names, in the rules or
// else among some limits that were stored with it. Of several in a scope, the one in effect wins, or else the lowest.
func (v view) withCapsByScope(c live.Contract, stored []*descriptors.Limit) live.Contract {
	if !c.HasOnlyCapsByName() {
		return c
	}
	byName, byScope := live.StoredOverageCaps(c.CapsByName), map[string]uint64{}
	known := append(v.limitsKnownTo(c.At(v.now)), stored...)
	for name, amount := range byName {
		scope, found := scopeOfQuota(name, known)
		other, isCapped := byScope[scope]
		isLowest := !isCapped || amount < other
		if found && isLowest {
			byScope[scope] = amount
		}
	}
	for _, l := range v.limitsUnder(c.At(v.now)) {
		for name, amount := range byName {
			if l.MaxOverage > 0 && l.HasName(name) {
				byScope[descriptors.ScopeID(l.Scope)] = amount
			}
		}
	}
	c.OverageCaps = overageCapsText(byScope)
	if c.OverageCaps == "" {
		c.CapsByName = "" // they name no quota, and so had no effect
	}
	return c
}
