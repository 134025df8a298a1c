package accounts

import (
	"context"
	"maps"
	"slices"
)

// This file opens a registry's insides to the tests in package accounts_test.
// They are apart from this package because they also use package transfer.

// CopiedRecords returns the copy in memory. It reaches each key through its
// account, so a key that is linked to the wrong one is missing.
func (r *Registry) CopiedRecords() (all []*Records) {
	s := r.state()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for name, d := range *s.domains.Load() {
		records := &Records{Domain: name, Ranges: slices.Collect(maps.Values(d.ranges))}
		for _, t := range *d.tiers.Load() {
			records.Tiers = append(records.Tiers, t.record)
		}
		for row := range d.accounts.all() {
			if row.value.stamp != 0 {
				records.Accounts = append(records.Accounts, d.account(row.key))
			}
			for key := range d.keysOf(row.key) {
				if key.Account == row.key {
					records.Keys = append(records.Keys, key)
				}
			}
		}
		for _, grants := range d.grants {
			records.Grants = append(records.Grants, grants...)
		}
		all = append(all, records)
	}
	return all
}

// NewTierCheck returns the check of the stored tiers that [Registry.Run] repeats.
func (r *Registry) NewTierCheck() func(context.Context) {
	var watch tierWatch
	return func(ctx context.Context) { watch.check(ctx, r) }
}
