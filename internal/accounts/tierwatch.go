package accounts

import (
	"context"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// This file keeps the stored tiers in step with the rule file, and reports what that strands.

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

// strandedInterval is how often a replica looks for stranded data while changes arrive. That reads every account.
const strandedInterval = 10 * time.Second

// tierWatch is what a replica has done about the stored data under one version of the rules.
type tierWatch struct {
	rules *descriptors.Rules
	// converted is set once [Registry.ConvertOlderRecords] has passed.
	converted bool
	// reported is what was stranded at the latest look, which was at a position and a time.
	reported spec.Problems
	lookedAt position
	lookedOn time.Time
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

// check refreshes the stored copies of tiers after the rules have changed, and reports what the rules strand.
func (w *tierWatch) check(ctx context.Context, r *Registry) {
	rules := r.options.Rules()
	if rules != w.rules {
		if w.rules == nil {
			r.reportRenamedScopes(rules)
		}
		*w = tierWatch{rules: rules}
		r.refreshTierCopies(ctx)
	}
	w.converted = w.converted || r.ConvertOlderRecords(ctx) == nil

	at, now := r.feed.position(), r.options.Clock.Now()
	if !w.lookedOn.IsZero() && (at == w.lookedAt || now.Sub(w.lookedOn) < strandedInterval) {
		return
	}
	stranded := r.stranded(nil, rules)
	for _, problem := range stranded {
		if !slices.Contains(w.reported, problem) {
			r.options.Log.Error("these rules strand stored data, which stays stored", "problem", problem.String())
		}
	}
	r.strands.Store(len(stranded) > 0)
	w.reported, w.lookedAt, w.lookedOn = stranded, at, now
}

// StrandsData reports whether the rules in force had stranded any stored data at the latest look.
func (r *Registry) StrandsData() bool { return r.strands.Load() }

// refreshTierCopies brings the stored copies of tiers up to date with the rules.
// After a failure, the next change to an account refreshes the copy of its tier.
func (r *Registry) refreshTierCopies(ctx context.Context) {
	for _, name := range r.state().domainNames() {
		_, _ = update(ctx, r, name, func(e *edit) (struct{}, error) {
			for key := range *e.tiers.Load() {
				e.storeTierCopy(key.id)
			}
			return struct{}{}, nil
		})
	}
}

// reportRenamedScopes logs the quotas that start afresh under the rules that a replica starts on.
// No reload has vetted those, and only the stored copies of tiers tell of the rules before.
func (r *Registry) reportRenamedScopes(rules *descriptors.Rules) {
	for _, name := range rules.DomainNames() {
		var copies []*descriptors.Tier
		for key, t := range *r.state().domain(name).tiers.Load() {
			if !key.override && t.parsed != nil && rules.Domain(name).Tier(key.id) != nil {
				copies = append(copies, t.parsed)
			}
		}
		for _, problem := range rules.Domain(name).CheckScopesContinue(descriptors.DomainOfTiers(copies)) {
			r.options.Log.Error("these rules start quotas afresh", "problem", problem.String())
		}
	}
}
