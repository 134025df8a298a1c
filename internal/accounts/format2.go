package accounts

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Formats 1 and 2 held two things that only the rules can make sense of: overrides of tiers
// that told limits apart by their likeness, and overage caps by the name of a quota.

// ConvertOlderRecords stores such records as they are stored today, with the effect and
// the stamps that they have. Call it before [Registry.Serve]. It passes over those of a
// tier that is not known, and writes nothing if there are no others.
func (r *Registry) ConvertOlderRecords(ctx context.Context) error {
	convert := func(c *change) error {
		for _, name := range c.state.domainNames() {
			e, _ := c.edit(name) // a domain that has records is always found
			e.convertOlderRecords()
		}
		return nil
	}
	if needed, _ := r.workOut(0, Stamp(r.options.Clock.Now().UnixMicro()), convert); needed.isEmpty() {
		return nil
	}
	return r.commitWithRetries(ctx, func(ctx context.Context, _ head) (*change, error) {
		return r.lockThenWrite(ctx, r.options.Database.WriteLarge, convert)
	})
}

func (e *edit) convertOlderRecords() {
	converted := e.view
	converted.pending = map[string]tier{}
	for key, t := range *e.tiers.Load() {
		if record := e.withOverrideByName(t.record); record != t.record {
			e.out.Tiers = append(e.out.Tiers, record)
			converted.pending[key.id] = tierOf(record)
		}
	}
	for row := range e.accounts.all() {
		if t := row.value.terms.Load(); t == nil || !t.contract.hasOnlyCapsByName() {
			continue
		}
		record := e.account(row.key)
		if e.inForce(descriptors.TierID(record.Tier)) != nil {
			record.Contract, _ = converted.withCapsByScope(record.Contract)
			e.out.Accounts = append(e.out.Accounts, record)
		}
	}
}

// withOverrideByName converts a tier's record if it is an older override, of a tier that is known.
func (v view) withOverrideByName(record TierRecord) TierRecord {
	isOlderOverride := record.Override && record.Limits != "" && !record.ByName
	inRules := v.inRules(descriptors.TierID(record.Name))
	if !isOlderOverride || inRules == nil || !readable(record.Limits) {
		return record
	}
	limits := v.rules.OverrideInFormat2(storedLimits(record.Base), tierOf(record).parsed, inRules)
	record.Limits, record.Base, record.ByName = limitsText(limits), limitsText(inRules.Limits), true
	return record
}

func (c Contract) hasOnlyCapsByName() bool { return c.CapsByName != "" && c.OverageCaps == "" }

// withRestoredCaps converts the caps of a backup's contract if they are older ones, given the stored contract.
func (v view) withRestoredCaps(c, stored Contract) Contract {
	if c.hasOnlyCapsByName() && c.CapsByName == stored.CapsByName {
		c.OverageCaps = stored.OverageCaps
	}
	if !c.hasOnlyCapsByName() {
		return c
	}
	// A quota that is not found may come with the backup's own tiers. Its cap is converted after the restore.
	if converted, foundAll := v.withCapsByScope(c); foundAll {
		return converted
	}
	return c
}

// withCapsByScope gives each cap of an older contract to the scope of the quota that it names. Of several
// in a scope, the one in effect wins, or else the lowest. It reports whether it found every quota.
func (v view) withCapsByScope(c Contract) (_ Contract, foundAll bool) {
	byName, byScope := storedOverageCaps(c.CapsByName), map[string]uint64{}
	foundAll = true
	for _, name := range slices.SortedFunc(maps.Keys(byName), func(a, b string) int { return cmp.Compare(byName[b], byName[a]) }) {
		scope, found := v.scopeOfQuota(name, c.at(v.now))
		if found {
			byScope[scope] = byName[name]
		}
		foundAll = foundAll && found
	}
	for _, l := range v.limitsUnder(c.at(v.now)) {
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
	return c, foundAll
}
