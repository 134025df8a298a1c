package accounts

import (
	"context"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// This file opens a registry's insides to the tests in package accounts_test.
// They are apart from this package because they also use package transfer.

// CopiedRecords returns the copy in memory. It reaches each key through its
// account, so a key that is linked to the wrong one is missing.
func (r *Registry) CopiedRecords() (all []*live.Records) {
	s := r.Live.State()
	s.RLock()
	defer s.RUnlock()
	for _, name := range s.DomainNames() {
		d, records := s.Domain(name), &live.Records{Domain: name}
		for _, record := range d.Ranges() {
			records.Ranges = append(records.Ranges, record)
		}
		for _, t := range d.Tiers() {
			records.Tiers = append(records.Tiers, t.Record)
		}
		for account := range d.Accounts() {
			if account.Stamp != 0 {
				records.Accounts = append(records.Accounts, account)
			}
			for key := range d.KeysOf(account.ID) {
				if key.Account == account.ID {
					records.Keys = append(records.Keys, key)
				}
			}
		}
		granted := map[string]bool{}
		for owner := range d.GrantTotals() {
			granted[owner.Account] = true
		}
		for account := range granted {
			records.Grants = slices.AppendSeq(records.Grants, d.GrantsOf(account))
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
