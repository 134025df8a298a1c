package accounts

import (
	"hash/maphash"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// kindRules is what a backup, a restore and an import need to know of a kind of record, besides how it is stored.
type kindRules[R, ID comparable] struct {
	// check returns what tells a backup's record from the others, and whether Tollgate could have written it.
	check func(R) (id ID, valid bool)
	// restore returns a backup's record as it is to be stored, or false if what is stored stays.
	restore func(restoreRun, R) (R, bool)
	// entry returns the audit entry for a record that is about to be stored, or the zero entry if it needs none.
	entry func(itemizer, R) audit.Event
}

// registeredKind is a kind's rules, for all its records in a domain.
type registeredKind struct {
	check   func(*backupCheck, *live.Records) error
	digest  func(*maphash.Hash, *live.Records)
	restore func(restoreRun, *live.Records)
	// itemize reports whether the itemizer took every entry.
	itemize func(itemizer, *live.Records) bool
}

var registeredKinds = map[live.AnyKind]registeredKind{}

// register gives a kind its rules. The file with the kind's operations calls it.
func register[R, ID comparable](kind *live.Kind[R], rules kindRules[R, ID]) {
	registeredKinds[kind] = registeredKind{
		check: func(c *backupCheck, records *live.Records) error {
			list := *kind.In(records)
			isMisplaced := len(list) > 0 && records.Domain != "" && !kind.BelongsToDomain()
			if isMisplaced {
				return errInvalidDomain
			}
			return checkEach(c, kind.Name, records.Domain, list, rules.check)
		},
		digest: func(into *maphash.Hash, records *live.Records) {
			for _, record := range *kind.In(records) {
				maphash.WriteComparable(into, record)
			}
		},
		restore: func(run restoreRun, backup *live.Records) {
			out := kind.In(run.out)
			for _, record := range *kind.In(backup) {
				if record, replaces := rules.restore(run, record); replaces {
					*out = append(*out, record)
				}
			}
		},
		itemize: func(items itemizer, records *live.Records) bool {
			for _, record := range *kind.In(records) {
				if !items.add(func() audit.Event { return rules.entry(items, record) }) {
					return false
				}
			}
			return true
		},
	}
}
