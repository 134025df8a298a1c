package accounts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// This file keeps the stored tiers in step with the rule file.

// Vet refuses rules that drop a tier which live accounts are on, or will move to.
func (r *Registry) Vet(next *descriptors.Rules) error {
	var faults []string
	s, now := r.state(), SecondsOf(r.options.Clock.Now())
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, name := range s.domainNames() {
		current := r.options.Rules().Domain(name)
		if current == nil {
			continue
		}
		liveOnly := view{rules: &descriptors.Domain{}, domain: s.domain(name), now: now}
		counts := liveOnly.countByTier()
		for _, tier := range current.TierNames() {
			count := counts[descriptors.TierID(tier)]
			gone := next.Domain(name) == nil || next.Domain(name).Tier(tier) == nil
			if count > 0 && gone {
				faults = append(faults, fmt.Sprintf("tier %q of domain %q is gone, but has accounts (%d)", tier, name, count))
			}
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("%s; move them to another tier, then reload", strings.Join(faults, "; "))
	}
	return nil
}

// storeTierCopy adds a tier of the rule file to the change, unless its stored copy
// is current. The copy is for replicas whose rules lack the tier.
func (e *edit) storeTierCopy(name string) {
	if name == "" {
		return
	}
	file := e.rules.Tier(name)
	if file == nil || slices.Contains(e.copiedTiers, file) {
		return
	}
	e.copiedTiers = append(e.copiedTiers, file)
	record := TierRecord{Name: file.Name, Stamp: e.stamp, Limits: limitsText(file.Limits)}
	stored := e.tier(record.key()).record.Limits
	if record.Limits != stored && readable(stored) {
		e.out.Tiers = append(e.out.Tiers, record)
	}
}

// newlyBasedOverrides returns a new version of each override that has no base,
// with the file's limits as its base. That changes no limit now, and lets the
// override follow the file from now on. It keeps the time of the edit.
func (v view) newlyBasedOverrides() (records []TierRecord) {
	for key, t := range *v.tiers.Load() {
		file := v.rules.Tier(key.id)
		if t.override == nil || t.record.Base != "" || file == nil {
			continue
		}
		record := t.record
		record.Base = limitsText(file.Limits)
		records = append(records, record)
	}
	return records
}

// tierWatch is what a replica has done about the stored tiers under one version of the rules.
type tierWatch struct {
	rules *descriptors.Rules
	// reported has each domain's missing tiers, as they were last logged.
	reported map[string][]string
	// reportedLimits has the same for the overridden limits that are missing.
	reportedLimits map[string][]string
}

// watchTiers runs [tierWatch.check] at each tick while the database answers, until ctx ends.
func (r *Registry) watchTiers(ctx context.Context) {
	var watch tierWatch
	ticks := time.Tick(pollInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if r.Following() {
			watch.check(ctx, r)
		}
	}
}

// check refreshes the stored copies of tiers after the rules have changed, gives
// overrides from format 1 a base, and reports the tiers and overridden limits that the rules lack.
func (w *tierWatch) check(ctx context.Context, r *Registry) {
	rules := r.options.Rules()
	rulesAreNew := rules != w.rules
	if rulesAreNew {
		w.rules, w.reported, w.reportedLimits = rules, map[string][]string{}, map[string][]string{}
	}
	for _, name := range r.state().domainNames() {
		v, _ := newView(rules, r.state(), name, 0) // a domain that has records is always found
		if rulesAreNew || len(v.newlyBasedOverrides()) > 0 {
			// After a failure the overrides hold whole and the next check tries again.
			// The next change to an account refreshes the copy of its tier.
			_, _ = update(ctx, r, name, func(e *edit) (struct{}, error) {
				e.out.Tiers = e.newlyBasedOverrides()
				for key := range *e.tiers.Load() {
					e.storeTierCopy(key.id)
				}
				return struct{}{}, nil
			})
		}
		w.reportedLimits[name] = r.reportMissingLimits(name, w.reportedLimits[name])
		missing := v.missingTiers()
		if !slices.Equal(missing, w.reported[name]) {
			w.reported[name] = missing
			r.reportMissingTiers(name)
		}
	}
}

func (r *Registry) reportMissingTiers(domain string) {
	tiers, _ := r.Tiers(domain)
	for _, tier := range tiers.Items {
		if tier.Missing && tier.Accounts > 0 {
			r.options.Log.Error("accounts are on a tier that these rules lack; they keep its last known limits until it is back or they are moved",
				"domain", domain, "tier", tier.Name, "accounts", tier.Accounts)
		}
	}
}
