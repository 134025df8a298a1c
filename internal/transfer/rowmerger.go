package transfer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// rowMerger combines a file's rows into one item for each account and each key.
//
// A billing system's export lists a customer's old subscriptions beside the
// current one. So what a canceled row means is known only after the last row.
type rowMerger struct {
	file *accounts.ImportFile
	// accountIndex and keyIndex say where an account or a key is in the file's lists.
	accountIndex map[string]int
	keyIndex     map[live.Digest]int
	// statuses has an item for each of the file's accounts.
	statuses []accountStatus
	// keyEnded has an item for each of the file's keys. It is set if the key is
	// only on rows whose subscription has ended.
	keyEnded []bool
}

// accountStatus is what an account's rows say about whether it works.
type accountStatus struct {
	hasActiveRow bool
	// endedFields are those of the first row whose subscription has ended, or nil.
	// They count only if no row is active.
	endedFields *accounts.ImportedFields
	// disabledLine is that of a row which is disabled and has no key, or 0.
	disabledLine int
}

func newRowMerger(file *accounts.ImportFile) *rowMerger {
	return &rowMerger{file: file, accountIndex: map[string]int{}, keyIndex: map[live.Digest]int{}}
}

// add takes the next row. It fails if the row contradicts an earlier one.
func (m *rowMerger) add(row csvRow) error {
	err := m.addAccount(row)
	if err != nil || !row.hasKey {
		return err
	}
	return m.addKey(row)
}

func (m *rowMerger) addAccount(row csvRow) error {
	index, seen := m.accountIndex[row.account]
	if !seen {
		index = len(m.file.Accounts)
		m.accountIndex[row.account] = index
		m.file.Accounts = append(m.file.Accounts, accounts.ImportedAccount{ID: row.account, Line: row.line})
		m.statuses = append(m.statuses, accountStatus{})
	}
	account, status := &m.file.Accounts[index], &m.statuses[index]

	status.hasActiveRow = status.hasActiveRow || row.status.active
	if row.status.suspended {
		row.fields.Suspended = accounts.Set(true)
	}
	accountDisabled := row.status.disabled && !row.hasKey
	if accountDisabled {
		status.disabledLine = row.line
	}
	if row.status.ended || accountDisabled {
		status.endedFields = cmp.Or(status.endedFields, new(row.fields))
		if !row.status.suspended {
			return nil
		}
		row.fields = accounts.ImportedFields{Suspended: accounts.Set(true)}
	}
	conflict := fillFields(&account.Fields, row.fields)
	if conflict != "" {
		return invalid(conflict, fmt.Sprintf("it differs from an earlier row of this account, which starts on line %d", account.Line))
	}
	return addUsage(account, row.usage)
}

// addUsage adds a row's usage, which may be nil, unless an earlier row has given the same.
func addUsage(account *accounts.ImportedAccount, usage *accounts.ImportedUsage) error {
	if usage == nil {
		return nil
	}
	at := slices.IndexFunc(account.Usage, func(earlier accounts.ImportedUsage) bool { return earlier.Limit == usage.Limit })
	switch {
	case at < 0:
		account.Usage = append(account.Usage, *usage)
	case account.Usage[at].Used != usage.Used:
		return invalid("quota_used", fmt.Sprintf("it differs from line %d; give the whole account's usage, not each key's", account.Usage[at].Line))
	}
	return nil
}

// fillFields sets the fields that are zero from other. It returns the first
// column in which the two disagree, or "".
func fillFields(fields *accounts.ImportedFields, other accounts.ImportedFields) (conflict string) {
	return cmp.Or(
		fillField("tier", &fields.Tier, other.Tier),
		fillField("tier_until", &fields.Until, other.Until),
		fillField("next_tier", &fields.NextTier, other.NextTier),
		fillField("billing_day", &fields.BillingDay, other.BillingDay),
		fillField("suspended", &fields.Suspended, other.Suspended),
	)
}

func fillField[T comparable](column string, field *T, value T) (conflict string) {
	var zero T
	*field = cmp.Or(*field, value)
	if value != zero && value != *field {
		return column
	}
	return ""
}

func (m *rowMerger) addKey(row csvRow) error {
	key := accounts.ImportedKey{
		Digest: row.digest, Line: row.line, Expires: row.expires, Disabled: row.status.disabled, Revoked: row.status.revoked,
		Settings: row.settings, LastUsed: row.lastUsed,
		// An account's keys share its one copy of the id.
		Account: m.file.Accounts[m.accountIndex[row.account]].ID,
	}
	index, seen := m.keyIndex[key.Digest]
	if !seen {
		m.keyIndex[key.Digest] = len(m.file.Keys)
		m.file.Keys = append(m.file.Keys, key)
		m.keyEnded = append(m.keyEnded, row.status.ended)
		return nil
	}
	earlier := m.file.Keys[index]
	key.Line, key.LastUsed = earlier.Line, earlier.LastUsed
	if key.Settings != earlier.Settings {
		return invalid("key", fmt.Sprintf("it is on line %d too, with another name, limits or scopes", earlier.Line))
	}
	if key != earlier {
		return invalid("key", fmt.Sprintf("it is on line %d too, with another account, expiry or status", earlier.Line))
	}
	m.file.Keys[index].LastUsed = max(earlier.LastUsed, row.lastUsed)
	m.keyEnded[index] = m.keyEnded[index] && row.status.ended
	return nil
}

// finish applies the subscriptions that have ended. An account with no active row
// is suspended. Of any other, only the keys of the ended subscriptions are disabled.
func (m *rowMerger) finish() {
	for i := range m.file.Keys {
		key := &m.file.Keys[i]
		status := &m.statuses[m.accountIndex[key.Account]]
		if m.keyEnded[i] && status.hasActiveRow {
			key.Disabled = true
		}
		keyWorks := !key.Disabled && !key.Revoked
		if keyWorks && status.disabledLine != 0 {
			m.file.Bad.Add(status.disabledLine, invalid("key", fmt.Sprintf(
				"the row is disabled and has no key, while line %d has a key that works; remove the row, or mark the account as suspended", key.Line)))
			status.disabledLine = 0 // it is reported once
		}
	}
	for i, status := range m.statuses {
		if status.endedFields != nil && !status.hasActiveRow {
			fields := &m.file.Accounts[i].Fields
			fillFields(fields, *status.endedFields)
			fields.Suspended = accounts.Set(true)
		}
	}
}
