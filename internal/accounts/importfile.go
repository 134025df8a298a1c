package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/lastuse"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// MaxBadRows is how many bad rows are named before an import gives up.
const MaxBadRows = 10_000

// ImportFile is what a file says, before it is compared with the records. It has
// each account and each key once. Package transfer reads one from CSV.
type ImportFile struct {
	// Rows counts the file's rows, bad ones included.
	Rows     int
	Accounts []ImportedAccount
	Keys     []ImportedKey
	// Bad has the rows that could not be read. If there is one, nothing is imported.
	Bad            BadRows
	IgnoredColumns []string
}

// ImportedAccount is what a file's rows say of one account.
type ImportedAccount struct {
	ID string
	// Line is that of its first row.
	Line   int
	Fields ImportedFields
	Usage  []ImportedUsage
}

// ImportedFields are what an import can set on an account. A zero field leaves the account's as it is.
type ImportedFields struct {
	// Tier and NextTier are as [descriptors.TierID] spells them.
	Tier, NextTier string
	Until          Optional[live.Seconds]
	BillingDay     int
	Suspended      Optional[bool]
}

// ImportedKey is what a file's rows say of one key.
type ImportedKey struct {
	Digest  live.Digest
	Account string
	// Line is that of its first row.
	Line    int
	Expires Optional[live.Seconds]
	// Settings are checked, and in their stored form. One that is "" leaves the key's as it is, and [Unrestricted] clears it.
	Settings live.KeySettings
	// LastUsed is when the key was last used, or 0.
	LastUsed live.Seconds
	// A disabled key can be enabled again. A revoked one cannot.
	Disabled, Revoked bool
}

// Unrestricted takes a key's limits or scopes away, as the Limits or the Scopes of an [ImportedKey].
const Unrestricted = "[]"

// keyUses returns the last uses that the file tells of.
func (f *ImportFile) keyUses() (uses []lastuse.Use) {
	// Imported hashes may begin alike, and so have one id.
	latest := map[string]live.Seconds{}
	for i := range f.Keys {
		if key := &f.Keys[i]; key.LastUsed != 0 {
			latest[key.Digest.ID()] = max(latest[key.Digest.ID()], key.LastUsed)
		}
	}
	for id, at := range latest {
		uses = append(uses, lastuse.Use{KeyID: id, At: at})
	}
	return uses
}

// BadRows are the faults of a file, up to [MaxBadRows].
type BadRows []apierror.BadRow

// Add records the fault of a line, if err is an [apierror.Error].
func (b *BadRows) Add(line int, err error) {
	fault, isFault := errors.AsType[*apierror.Error](err)
	if isFault && len(*b) < MaxBadRows {
		*b = append(*b, apierror.BadRow{Line: line, Field: fault.Field, Message: fault.Message})
	}
}

// err returns the refusal of an import, with its bad rows in the order of the file.
func (b BadRows) err() error {
	slices.SortStableFunc(b, func(x, y apierror.BadRow) int { return cmp.Compare(x.Line, y.Line) })
	message := "nothing was imported, because of bad rows"
	if len(b) == MaxBadRows {
		message += fmt.Sprintf("; only %d are listed", MaxBadRows)
	}
	return &apierror.Error{Kind: apierror.Invalid, Field: "body", Message: message, Rows: b}
}
