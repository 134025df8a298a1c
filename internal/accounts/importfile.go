package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// importFile is a file as read, before it is held against the records.
type importFile struct {
	rows     int
	accounts []importedAccount
	keys     []importedKey
	bad      badRows
	// accountAt and keyAt index the lists above while the file is read.
	accountAt map[string]int
	keyAt     map[Digest]int
}

// importedAccount is what a file's rows say of one account.
type importedAccount struct {
	id     string
	line   int
	fields accountFields
	// ended has the fields of the first row whose subscription is over, if there
	// is one. They count only if no row is active, since a billing system's export
	// lists a customer's old subscriptions beside the current one.
	ended  *accountFields
	active bool
	// disabledLine is that of a row which is disabled and has no key, or 0.
	disabledLine int
}

// importedKey is what a file's rows say of one key.
type importedKey struct {
	digest            Digest
	account           string
	line              int
	expires           Optional[Seconds]
	disabled, revoked bool
	// ended is set if the key is only on rows whose subscription is over.
	ended bool
}

type badRows []BadRow

func (b *badRows) add(line int, err error) {
	if fault, ok := errors.AsType[*Error](err); ok && len(*b) < MaxBadRows {
		*b = append(*b, BadRow{line, fault.Field, fault.Message})
	}
}

func (b badRows) err() error {
	slices.SortStableFunc(b, func(x, y BadRow) int { return cmp.Compare(x.Line, y.Line) })
	message := "nothing was imported, because of bad rows"
	if len(b) == MaxBadRows {
		message += fmt.Sprintf("; only %d are listed", MaxBadRows)
	}
	return &Error{Kind: Invalid, Field: "body", Message: message, Rows: b}
}

func readImport(reader *rowReader) (*importFile, error) {
	file := &importFile{accountAt: map[string]int{}, keyAt: map[Digest]int{}}
	for len(file.bad) < MaxBadRows {
		err := reader.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if _, ofRow := errors.AsType[*Error](err); err != nil && !ofRow {
			return nil, err
		}
		file.rows++
		if file.rows > MaxImportRows {
			return nil, refuse(Invalid, "body", fmt.Sprintf("it has more than %d rows; split it", MaxImportRows))
		}
		if err == nil {
			err = file.addRow(reader)
		}
		file.bad.add(reader.line, err)
	}
	file.settleEnded()
	file.accountAt, file.keyAt = nil, nil
	return file, nil
}

func (f *importFile) addRow(reader *rowReader) error {
	row, err := reader.read()
	if err != nil {
		return err
	}
	at, seen := f.accountAt[row.account]
	if !seen {
		at = len(f.accounts)
		f.accountAt[row.account] = at
		f.accounts = append(f.accounts, importedAccount{id: row.account, line: row.line})
	}
	account := &f.accounts[at]
	if err := account.add(row); err != nil || !row.hasKey {
		return err
	}
	return f.addKey(importedKey{
		digest: row.digest, account: account.id, line: row.line, expires: row.expires,
		disabled: row.status.disabled, revoked: row.status.revoked, ended: row.status.ended,
	})
}

func (a *importedAccount) add(row importRow) error {
	a.active = a.active || row.status.active
	if row.status.suspended {
		row.fields.suspended = Set(true)
	}
	accountDisabled := row.status.disabled && !row.hasKey
	if accountDisabled {
		a.disabledLine = row.line
	}
	if row.status.ended || accountDisabled {
		a.ended = cmp.Or(a.ended, new(row.fields))
		if !row.status.suspended {
			return nil
		}
		row.fields = accountFields{suspended: Set(true)}
	}
	if column := a.fields.fill(row.fields); column != "" {
		return refuse(Invalid, column, fmt.Sprintf("it differs from an earlier row of this account, which starts on line %d", a.line))
	}
	return nil
}

// fill sets the fields that are zero from other. It returns the first column in
// which the two disagree, or "".
func (f *accountFields) fill(other accountFields) string {
	return cmp.Or(
		fillField("tier", &f.tier, other.tier),
		fillField("tier_until", &f.until, other.until),
		fillField("next_tier", &f.nextTier, other.nextTier),
		fillField("billing_day", &f.billingDay, other.billingDay),
		fillField("suspended", &f.suspended, other.suspended),
	)
}

func fillField[T comparable](column string, field *T, value T) (disagreement string) {
	var zero T
	*field = cmp.Or(*field, value)
	if value != zero && value != *field {
		return column
	}
	return ""
}

func (f *importFile) addKey(key importedKey) error {
	at, seen := f.keyAt[key.digest]
	if !seen {
		f.keyAt[key.digest] = len(f.keys)
		f.keys = append(f.keys, key)
		return nil
	}
	earlier := &f.keys[at]
	sameStatus := earlier.disabled == key.disabled && earlier.revoked == key.revoked
	if earlier.account != key.account || earlier.expires != key.expires || !sameStatus {
		return refuse(Invalid, "key", fmt.Sprintf("it is on line %d too, with another account, expiry or status", earlier.line))
	}
	earlier.ended = earlier.ended && key.ended
	return nil
}

// settleEnded decides what a subscription that is over means, once all rows are
// known. It suspends an account with no active row, and otherwise disables only
// the keys that came with it.
func (f *importFile) settleEnded() {
	for i := range f.keys {
		key := &f.keys[i]
		account := &f.accounts[f.accountAt[key.account]]
		key.disabled = key.disabled || key.ended && account.active
		if account.disabledLine != 0 && !key.disabled && !key.revoked {
			f.bad.add(account.disabledLine, refuse(Invalid, "key", fmt.Sprintf(
				"the row is disabled and has no key, while line %d has a key that works; remove the row, or mark the account as suspended", key.line)))
			account.disabledLine = 0
		}
	}
	for i := range f.accounts {
		if account := &f.accounts[i]; account.ended != nil && !account.active {
			account.fields.fill(*account.ended)
			account.fields.suspended = Set(true)
		}
	}
}
