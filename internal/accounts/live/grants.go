package live

import (
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// MaxGranted bounds a grant's amount either way, and the sum of an account's grants in a scope.
const MaxGranted = int64(ratelimit.MaxWindowSize)

// GrantRecord is a grant of credit. It is written once, so its stamp is when it was made.
type GrantRecord struct {
	Account string `json:"account" db:"account"`
	ID      string `json:"id" db:"id"`
	Stamp   Stamp  `json:"stamp" db:"created_at_micros"`
	// Scope is a [descriptors.ScopeID].
	Scope  string `json:"scope" db:"scope"`
	Amount int64  `json:"amount" db:"amount"`
	Note   string `json:"note,omitempty" db:"note"`
}

// Grants is the kind of [GrantRecord].
var Grants = &Kind[GrantRecord]{
	Name: "grant", In: func(r *Records) *[]GrantRecord { return &r.Grants },
	table: "tollgate_grants", key: []string{"domain", "account", "id"}, neverChanges: true,
	apply: (*Domain).applyGrants,
}

// grantCopy is a domain's grants in memory.
type grantCopy struct {
	// byAccount has each account's grants, sorted by id.
	byAccount map[string][]GrantRecord
	// totals has the sum of each account's grants in each scope.
	totals hashTable[AccountScope, atomic.Int64]
}

// AccountScope names the credit of one account in the scope with an id.
type AccountScope struct{ Account, Scope string }

// search returns where an id is, or belongs, among an account's grants.
func (g *grantCopy) search(account, id string) (at int, found bool) {
	return slices.BinarySearchFunc(g.byAccount[account], id, func(r GrantRecord, id string) int { return strings.Compare(r.ID, id) })
}

// applyGrants stores each grant and adds it to its scope's total, unless the feed has brought it before.
func (d *Domain) applyGrants(records []GrantRecord) {
	g := &d.grants
	for _, record := range records {
		at, found := g.search(record.Account, record.ID)
		if found {
			continue
		}
		put(&g.byAccount, record.Account, slices.Insert(g.byAccount[record.Account], at, record))
		total, _ := g.totals.ensure(AccountScope{record.Account, record.Scope})
		total.value.Add(record.Amount)
	}
}

// Grant returns one of an account's grants, and whether there is one.
func (d *Domain) Grant(account, id string) (GrantRecord, bool) {
	at, found := d.grants.search(account, id)
	if !found {
		return GrantRecord{}, false
	}
	return d.grants.byAccount[account][at], true
}

// GrantsOf yields an account's grants, by id.
func (d *Domain) GrantsOf(account string) iter.Seq[GrantRecord] {
	return slices.Values(d.grants.byAccount[account])
}

// GrantTotal returns the sum of an account's grants in a scope.
func (d *Domain) GrantTotal(account, scopeID string) int64 {
	if total, _ := d.grants.totals.find(AccountScope{account, scopeID}); total != nil {
		return total.value.Load()
	}
	return 0
}

// GrantTotals yields the sum of each account's grants in each scope.
func (d *Domain) GrantTotals() iter.Seq2[AccountScope, int64] {
	return func(yield func(AccountScope, int64) bool) {
		for row := range d.grants.totals.all() {
			if !yield(row.key, row.value.Load()) {
				return
			}
		}
	}
}

// Granted implements [descriptors.LiveDomain]. The sum can be out of bounds while the feed
// reads grants out of order, and after a restore that joins two histories.
func (d *Domain) Granted(account, scopeID string) uint64 {
	return uint64(min(max(d.GrantTotal(account, scopeID), 0), MaxGranted))
}
