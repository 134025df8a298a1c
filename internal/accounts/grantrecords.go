package accounts

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// This file keeps grants: in the database, in a replica's copy, and in a backup.

// GrantRecord is a grant of credit. It is written once, so its stamp is when it was made.
type GrantRecord struct {
	Account string `json:"account"`
	ID      string `json:"id"`
	Stamp   Stamp  `json:"stamp"`
	// Scope is a [descriptors.ScopeID].
	Scope  string `json:"scope"`
	Amount int64  `json:"amount"`
	Note   string `json:"note,omitempty"`
}

var grantsTable = recordTable[GrantRecord]{
	Table: database.Table{
		Name: "tollgate_grants", Key: []string{"domain", "account", "id"}, KeepOld: true,
		Values: []string{"scope", "amount", "note", "created_at_micros", "change_id"},
	},
	in: func(r *Records) *[]GrantRecord { return &r.Grants },
	values: func(g *GrantRecord) []any {
		return []any{g.Account, g.ID, g.Scope, g.Amount, g.Note, int64(g.Stamp)}
	},
	scanner: func(domain *string, g *GrantRecord) func(*sql.Rows) error {
		return scanInto(domain, &g.Account, &g.ID, &g.Scope, &g.Amount, &g.Note, (*int64)(&g.Stamp))
	},
}

// accountScope names the credit of one account in one scope.
type accountScope struct{ account, scope string }

// searchGrants returns where an id is, or belongs, among an account's grants.
func (d *domain) searchGrants(account, id string) (at int, found bool) {
	return slices.BinarySearchFunc(d.grants[account], id, func(g GrantRecord, id string) int { return strings.Compare(g.ID, id) })
}

// grant returns one of an account's grants, and whether there is one.
func (d *domain) grant(account, id string) (GrantRecord, bool) {
	at, found := d.searchGrants(account, id)
	if !found {
		return GrantRecord{}, false
	}
	return d.grants[account][at], true
}

// applyGrant stores a grant and adds it to its scope's total, unless the feed has brought it before.
func (d *domain) applyGrant(record GrantRecord) {
	at, found := d.searchGrants(record.Account, record.ID)
	if found {
		return
	}
	d.grants[record.Account] = slices.Insert(d.grants[record.Account], at, record)
	total, _ := d.grantTotals.ensure(accountScope{record.Account, record.Scope})
	total.value.Add(record.Amount)
}

// grantTotal returns the sum of an account's grants in a scope.
func (d *domain) grantTotal(account, scopeID string) int64 {
	if total, _ := d.grantTotals.find(accountScope{account, scopeID}); total != nil {
		return total.value.Load()
	}
	return 0
}

// Granted implements [descriptors.LiveDomain]. The sum can be out of bounds while the feed
// reads grants out of order, and after a restore that joins two histories.
func (d *domain) Granted(account, scopeID string) uint64 {
	return uint64(min(max(d.grantTotal(account, scopeID), 0), MaxGranted))
}

func checkGrantRecord(g GrantRecord) (accountAndID [2]string, valid bool) {
	spelledAsStored := isName(g.Account) && isName(g.ID) && g.Scope == descriptors.ScopeID(CleanName(g.Scope))
	return [2]string{g.Account, g.ID}, g.Stamp.valid() && spelledAsStored && g.check() == nil
}

// restoreGrant adds a backup's grant to the change if it is missing. A stored one is never replaced.
func (r restoreRun) restoreGrant(record GrantRecord) {
	old, _ := r.grant(record.Account, record.ID)
	record.Stamp = r.stampFor(record.Stamp, old.Stamp, false)
	if record.Stamp != 0 {
		r.out.Grants = append(r.out.Grants, record)
	}
}
