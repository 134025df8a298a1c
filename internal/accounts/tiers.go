package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// Tier is a tier as the rules have it, beside any override.
type Tier struct {
	Name string `json:"name"`
	// Limits are those in force.
	Limits []spec.Limit `json:"limits"`
	File   []spec.Limit `json:"file,omitempty"`
	// Override is the same as Limits if the tier has an override.
	Override     []spec.Limit `json:"override,omitempty"`
	OverriddenAt time.Time    `json:"overridden_at,omitzero"`
	// Missing is set if the rules no longer have the tier.
	Missing bool `json:"missing"`
	// Accounts counts those that are on it or will move to it.
	Accounts int `json:"accounts"`
}

// TierOverride is all the limits that a tier is to have now. What they share
// with the rule file goes on following it.
type TierOverride struct {
	Limits json.RawMessage `json:"limits"`
}

// inForce returns a tier as requests meet it, or nil.
func (s scope) inForce(id string) *descriptors.Tier { return s.withOverride(id, s.Override(id)) }

// withOverride returns a tier as it is under an override, which may be nil.
func (s scope) withOverride(id string, override *descriptors.TierOverride) *descriptors.Tier {
	file := cmp.Or(s.rules.Tier(id), s.LastKnown(id))
	if override == nil {
		return file
	}
	return override.Over(file, s.rules.Scopes)
}

func (s scope) census() map[string]int {
	counts := map[string]int{}
	s.eachAccount(func(_, tier, next string) {
		if counts[tier]++; next != "" && next != tier {
			counts[next]++
		}
	})
	return counts
}

// describeTier shows a tier beside what is stored as its override.
func (s scope) describeTier(id string, stored tier, accounts int) Tier {
	file := s.rules.Tier(id)
	inForce := cmp.Or(s.withOverride(id, stored.override), &descriptors.Tier{Name: stored.record.Name})
	t := Tier{Name: inForce.Name, Limits: descriptors.Specs(inForce.Limits), Missing: file == nil, Accounts: accounts}
	if file != nil {
		t.File = descriptors.Specs(file.Limits)
	}
	if stored.override != nil {
		t.Override, t.OverriddenAt = t.Limits, stored.record.Stamp.time().Truncate(time.Second)
	}
	return t
}

// missingTiers returns the ids of the tiers that are stored but not in the rules.
func (s scope) missingTiers() (ids []string) {
	for slot, t := range *s.tiers.Load() {
		if t.ready != nil && s.rules.Tier(slot.id) == nil {
			ids = append(ids, slot.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Tiers lists the rules' tiers in order, and then the missing ones that still matter.
func (r *Registry) Tiers(domain string) (Page[Tier], error) {
	return view(r, domain, func(s scope) (Page[Tier], error) {
		counts, tiers := s.census(), []Tier{}
		for _, name := range append(s.rules.TierNames(), s.missingTiers()...) {
			id := descriptors.TierID(name)
			t := s.describeTier(id, s.tier(tierSlot{id, true}), counts[id])
			if !t.Missing || t.Accounts > 0 || t.Override != nil {
				tiers = append(tiers, t)
			}
		}
		return Page[Tier]{Items: tiers, Total: len(tiers)}, nil
	})
}

// OverrideTier gives a tier these limits. Where they differ from the rule file
// they hold until they are reverted, and the rest follows the file.
func (r *Registry) OverrideTier(ctx context.Context, domain, name string, given TierOverride) (Tier, error) {
	limits, err := parseLimits(given.Limits)
	if err == nil && limits == nil {
		err = refuse(Invalid, "limits", "give at least one")
	}
	if err != nil {
		return Tier{}, err
	}
	return update(ctx, r, domain, func(c *change) (Tier, error) {
		file := c.rules.Tier(cleanName(name))
		if file == nil {
			return Tier{}, unknown(NotFound, "tier", name, c.rules.TierNames())
		}
		next := descriptors.NewTier(file.Name, limits)
		if err := c.rules.CheckScopes(next); err != nil {
			return Tier{}, refuse(Invalid, "limits", err.Error())
		}
		c.remember(file.Name)
		record := tierRecord{Name: file.Name, Limits: limitsText(limits), Base: limitsText(file.Limits)}
		return c.setOverride("tier.override", record), nil
	})
}

// RevertTier removes a tier's override, if it has one.
func (r *Registry) RevertTier(ctx context.Context, domain, name string) (Tier, error) {
	return update(ctx, r, domain, func(c *change) (Tier, error) {
		current := c.inForce(descriptors.TierID(cleanName(name)))
		if current == nil {
			return Tier{}, unknown(NotFound, "tier", name, c.rules.TierNames())
		}
		return c.setOverride("tier.revert", tierRecord{Name: current.Name}), nil
	})
}

// setOverride stores a tier's override, or its removal if the record has no limits.
func (c *change) setOverride(action string, record tierRecord) Tier {
	record.Stamp, record.Override = c.stamp, true
	id := descriptors.TierID(record.Name)
	old := c.tier(tierSlot{id, true})
	before := c.describeTier(id, old, c.census()[id])
	if record.Limits == old.record.Limits && record.Base == old.record.Base {
		return before
	}
	after := c.describeTier(id, tierOf(record), before.Accounts)
	c.out.Tiers = append(c.out.Tiers, record)
	c.audit(action, record.Name, asJSON(before.Limits), asJSON(after.Limits))
	return after
}

// newlyBasedOverrides returns a new version of each override that has no base,
// with the file's limits as its base. That changes no limit now, and lets the
// override follow the file from now on.
func (s scope) newlyBasedOverrides() (records []tierRecord) {
	for slot, t := range *s.tiers.Load() {
		file := s.rules.Tier(slot.id)
		if t.override == nil || t.record.Base != "" || file == nil {
			continue
		}
		record := t.record
		record.Base = limitsText(file.Limits)
		// The least step keeps the time of the edit, and loses to any real change.
		record.Stamp++
		records = append(records, record)
	}
	return records
}

// baseOverrides stores a base for a domain's overrides that have none. They may
// come at any time, from a backup or a replica that writes format 1.
func (r *Registry) baseOverrides(ctx context.Context, name string) {
	s, _ := r.scope(name) // a domain that has records is always found
	if len(s.newlyBasedOverrides()) == 0 {
		return
	}
	// After a failure they hold whole, and the next look tries again.
	_, _ = update(ctx, r, name, func(c *change) (struct{}, error) {
		c.out.Tiers = c.newlyBasedOverrides()
		return struct{}{}, nil
	})
}

// remember stores a copy of a tier, for replicas whose rules lack it.
func (c *change) remember(name string) {
	file := c.rules.Tier(name)
	if file == nil || slices.Contains(c.remembered, file) {
		return
	}
	c.remembered = append(c.remembered, file)
	if text := limitsText(file.Limits); text != c.tier(tierSlot{descriptors.TierID(name), false}).record.Limits {
		c.out.Tiers = append(c.out.Tiers, tierRecord{Name: file.Name, Stamp: c.stamp, Limits: text})
	}
}

// Vet refuses rules that drop a tier which live accounts are on, or will move to.
func (r *Registry) Vet(next *descriptors.Rules) error {
	var faults []string
	r.state.mu.RLock()
	defer r.state.mu.RUnlock()
	for _, name := range r.state.domainNames() {
		current := r.options.Rules().Domain(name)
		if current == nil {
			continue
		}
		counts := scope{rules: &descriptors.Domain{}, domain: r.state.domain(name)}.census()
		for _, tier := range current.TierNames() {
			count := counts[descriptors.TierID(tier)]
			if d := next.Domain(name); count > 0 && (d == nil || d.Tier(tier) == nil) {
				faults = append(faults, fmt.Sprintf("tier %q of domain %q is gone, but has accounts (%d)", tier, name, count))
			}
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("%s; move them to another tier, then reload", strings.Join(faults, "; "))
	}
	return nil
}

// tierWatch keeps the stored copies of tiers fresh, gives overrides a base, and reports missing tiers.
type tierWatch struct {
	copiedFrom *descriptors.Rules
	reported   map[string][]string
}

func (w *tierWatch) check(ctx context.Context, r *Registry) {
	if rules := r.options.Rules(); rules != w.copiedFrom {
		// After a failure, the next change to an account refreshes its tier.
		w.copiedFrom, w.reported = rules, map[string][]string{}
		for _, name := range r.state.domainNames() {
			_, _ = update(ctx, r, name, func(c *change) (struct{}, error) {
				for slot := range *c.tiers.Load() {
					c.remember(slot.id)
				}
				return struct{}{}, nil
			})
		}
	}
	for _, name := range r.state.domainNames() {
		r.baseOverrides(ctx, name)
		s, _ := r.scope(name)
		missing := s.missingTiers()
		if slices.Equal(missing, w.reported[name]) {
			continue
		}
		w.reported[name] = missing
		tiers, _ := r.Tiers(name)
		for _, tier := range tiers.Items {
			if tier.Missing && tier.Accounts > 0 {
				r.options.Log.Error("accounts are on a tier that these rules lack; they keep its last known limits until it is back or they are moved",
					"domain", name, "tier", tier.Name, "accounts", tier.Accounts)
			}
		}
	}
}
