package accounts

import (
	"context"
	"database/sql"
	"errors"
	"net/netip"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// recordTable is how one kind of record is stored.
type recordTable[R any] struct {
	database.Table
	// noDomain is set for records that belong to no domain. Their table has no column for it.
	noDomain bool
	// in returns the list of this kind among a domain's records.
	in func(*Records) *[]R
	// values returns a record's columns, all but the first (the domain) and the last (the change).
	values func(*R) []any
	// scanner returns a function that reads the domain and those columns from a row.
	scanner func(domain *string, record *R) func(*sql.Rows) error
}

var tiersTable = recordTable[TierRecord]{
	Table: database.Table{
		Name: "tollgate_tiers", Key: []string{"domain", "id", "override"},
		Values: []string{"name", "limits", "base", "by_name", "updated_at_micros", "change_id"},
	},
	in: func(r *Records) *[]TierRecord { return &r.Tiers },
	values: func(t *TierRecord) []any {
		return []any{t.key().id, t.Override, t.Name, t.Limits, t.Base, t.ByName, int64(t.Stamp)}
	},
	scanner: func(domain *string, t *TierRecord) func(*sql.Rows) error {
		return scanInto(domain, new(string), &t.Override, &t.Name, &t.Limits, &t.Base, &t.ByName, (*int64)(&t.Stamp))
	},
}

var accountsTable = recordTable[AccountRecord]{
	Table: database.Table{
		Name: "tollgate_accounts", Key: []string{"domain", "id"},
		Values: []string{
			"tier", "tier_until", "next_tier", "billing_day", "former_period_start", "former_period_end",
			"suspended", "limits", "scope_caps", "overage_caps", "created_at", "updated_at_micros", "change_id",
		},
	},
	in: func(r *Records) *[]AccountRecord { return &r.Accounts },
	values: func(a *AccountRecord) []any {
		return []any{
			a.ID, a.Tier, int64(a.Until), a.NextTier, int64(a.BillingDay), int64(a.FormerStart), int64(a.FormerEnd),
			a.Suspended, a.Limits, a.OverageCaps, a.CapsByName, int64(a.Created), int64(a.Stamp),
		}
	},
	scanner: func(domain *string, a *AccountRecord) func(*sql.Rows) error {
		var billingDay int64
		scan := scanInto(domain, &a.ID, &a.Tier, (*int64)(&a.Until), &a.NextTier, &billingDay,
			(*int64)(&a.FormerStart), (*int64)(&a.FormerEnd),
			&a.Suspended, &a.Limits, &a.OverageCaps, &a.CapsByName, (*int64)(&a.Created), (*int64)(&a.Stamp))
		return func(row *sql.Rows) error {
			err := scan(row)
			a.BillingDay = uint8(billingDay)
			a.FormerPeriod = a.withStart()
			return err
		}
	},
}

var keysTable = recordTable[KeyRecord]{
	Table: database.Table{
		Name: "tollgate_keys", Key: []string{"domain", "sha256"},
		Values: []string{
			"account", "name", "limits", "scopes", "created_at", "expires_at", "revoked_at", "former_account", "updated_at_micros", "change_id",
		},
	},
	in: func(r *Records) *[]KeyRecord { return &r.Keys },
	values: func(k *KeyRecord) []any {
		return []any{
			k.Digest[:], k.Account, k.Name, k.Limits, k.Scopes,
			int64(k.Created), int64(k.Expires), int64(k.Revoked), k.FormerAccount, int64(k.Stamp),
		}
	},
	scanner: func(domain *string, k *KeyRecord) func(*sql.Rows) error {
		return scanInto(domain, digestColumn{&k.Digest}, &k.Account, &k.Name, &k.Limits, &k.Scopes,
			(*int64)(&k.Created), (*int64)(&k.Expires), (*int64)(&k.Revoked), &k.FormerAccount, (*int64)(&k.Stamp))
	},
}

var rangesTable = recordTable[RangeRecord]{
	Table: database.Table{
		Name: "tollgate_ranges", Key: []string{"domain", "cidr"},
		Values: []string{"action", "expires_at", "note", "updated_at_micros", "change_id"},
	},
	in: func(r *Records) *[]RangeRecord { return &r.Ranges },
	values: func(r *RangeRecord) []any {
		return []any{r.CIDR.String(), string(r.Action), int64(r.Expires), r.Note, int64(r.Stamp)}
	},
	scanner: func(domain *string, r *RangeRecord) func(*sql.Rows) error {
		var cidr string
		scan := scanInto(domain, &cidr, (*string)(&r.Action), (*int64)(&r.Expires), &r.Note, (*int64)(&r.Stamp))
		return func(row *sql.Rows) (err error) {
			if err := scan(row); err != nil {
				return err
			}
			r.CIDR, err = netip.ParsePrefix(cidr)
			return err
		}
	},
}

// recordTables are in the order of reading: an account comes after its tier and before its keys.
var recordTables = []interface {
	read(ctx context.Context, s *database.Session, where string, each func(*Records) error) error
	write(ctx context.Context, tx *database.Tx, changeID int64, records *Records) error
}{tiersTable, accountsTable, keysTable, rangesTable, grantsTable, limitsTable, tokensTable}

func scanInto(columns ...any) func(*sql.Rows) error {
	return func(row *sql.Rows) error { return row.Scan(columns...) }
}

// digestColumn reads a column of bytes into a digest.
type digestColumn struct{ *Digest }

func (c digestColumn) Scan(value any) error {
	bytes, _ := value.([]byte)
	if len(bytes) != len(c.Digest) {
		return errors.New("a key's sha256 is not 32 bytes")
	}
	*c.Digest = Digest(bytes)
	return nil
}

// recordsPerPart bounds the records that are handled at once, in memory and in a line of a backup.
const recordsPerPart = 1000

// readRecords reads the records that match a WHERE clause, or all for "". It passes
// them in parts to the function each, which must not keep them.
func readRecords(ctx context.Context, s *database.Session, where string, each func(*Records) error) error {
	for _, table := range recordTables {
		if err := table.read(ctx, s, where, each); err != nil {
			return err
		}
	}
	return nil
}

func (t recordTable[R]) read(ctx context.Context, s *database.Session, where string, each func(*Records) error) error {
	var part Records
	list := t.in(&part)
	flush := func() error {
		if len(*list) == 0 {
			return nil
		}
		err := each(&part)
		*list = (*list)[:0]
		return err
	}

	var domain string
	var record R
	scan := t.scanner(&domain, &record)
	withoutChange := database.Table{Key: t.Key, Values: t.Values[:len(t.Values)-1]}
	err := s.Query(ctx, "SELECT "+withoutChange.Columns()+" FROM "+t.Name+where, nil, func(row *sql.Rows) error {
		if err := scan(row); err != nil {
			return err
		}
		if domain != part.Domain || len(*list) == recordsPerPart {
			if err := flush(); err != nil {
				return err
			}
		}
		part.Domain = domain
		*list = append(*list, record)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (t recordTable[R]) write(ctx context.Context, tx *database.Tx, changeID int64, records *Records) error {
	rows := tx.Upsert(t.Table)
	list := *t.in(records)
	var row []any
	for i := range list {
		row = row[:0]
		if !t.noDomain {
			row = append(row, records.Domain)
		}
		row = append(row, t.values(&list[i])...)
		row = append(row, changeID)
		if err := rows.Add(ctx, row...); err != nil {
			return err
		}
	}
	return rows.Flush(ctx)
}
