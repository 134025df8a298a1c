package live

import (
	"iter"
	"strings"
	"sync/atomic"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// AccountRecord is an account. With no tier, it is one that was deleted.
type AccountRecord struct {
	ID      string  `json:"id" db:"id"`
	Stamp   Stamp   `json:"stamp" db:"updated_at_micros"`
	Created Seconds `json:"created,omitempty" db:"created_at"`
	Contract
}

// Accounts is the kind of [AccountRecord].
var Accounts = &Kind[AccountRecord]{
	Name: "account", In: func(r *Records) *[]AccountRecord { return &r.Accounts },
	table: "tollgate_accounts", key: []string{"domain", "id"},
	apply:    (*Domain).applyAccounts,
	complete: func(a *AccountRecord) { a.FormerPeriod = a.WithStart() },
	compare:  func(a, b AccountRecord) int { return strings.Compare(a.ID, b.ID) },
}

// accountCopy is a domain's accounts in memory.
type accountCopy struct {
	hashTable[string, account]
	// shared has the plain contracts, which many accounts have in common.
	shared map[Contract]*parsedContract
}

// account is an account in memory. Its id is the key of its row.
type account struct {
	// contract is nil if the account is deleted, or is only in the rule file.
	contract atomic.Pointer[parsedContract]
	stamp    Stamp
	created  uint32
	// firstKey is the row number of one of its keys, or 0. The others follow from that one.
	firstKey uint32
}

// parsedContract is a contract as it is stored, and in the form that requests use.
type parsedContract struct {
	stored  Contract
	current descriptors.Contract
	// afterMove holds from the stored Until on. It is nil if no move is planned.
	afterMove *descriptors.Contract
}

func (d *Domain) applyAccounts(records []AccountRecord) {
	for i := range records {
		record := &records[i]
		d.reportUnreadable(record.Limits, "account", record.ID)
		row, _ := d.accounts.ensure(record.ID)
		row.value.stamp, row.value.created = record.Stamp, uint32(record.Created)
		row.value.contract.Store(d.accounts.parse(record.Contract))
	}
}

// parse returns a contract in both forms, or nil for that of a deleted account. Equal contracts share one value if they are plain.
func (a *accountCopy) parse(c Contract) *parsedContract {
	if c.Tier == "" {
		return nil
	}
	if shared := a.shared[c]; shared != nil {
		return shared
	}
	parsed := &parsedContract{stored: c, current: c.Parse()}
	if c.Until != 0 {
		parsed.afterMove = new(c.AfterMove().Parse())
	}
	if isPlain := c.Until == 0 && c.Limits == "" && c.OverageCaps == ""; isPlain {
		put(&a.shared, c, parsed)
	}
	return parsed
}

// contractNow returns the contract that an account is on, or nil.
func (d *Domain) contractNow(a *account) *descriptors.Contract {
	c := a.contract.Load()
	switch {
	case c == nil:
		return nil
	case d.passed(c.stored.Until):
		return c.afterMove
	}
	return &c.current
}

// Contract implements [descriptors.LiveDomain].
func (d *Domain) Contract(id string) *descriptors.Contract {
	if row, _ := d.accounts.find(id); row != nil {
		return d.contractNow(&row.value)
	}
	return nil
}

// Contracts yields each account that exists, with the contract that it is on.
func (d *Domain) Contracts() iter.Seq2[string, *descriptors.Contract] {
	return func(yield func(string, *descriptors.Contract) bool) {
		for row := range d.accounts.all() {
			if c := d.contractNow(&row.value); c != nil && !yield(row.key, c) {
				return
			}
		}
	}
}

// EachTier visits each account that exists, with the ids of its tier at a time and of any next one.
func (d *Domain) EachTier(now Seconds, visit func(account, tier, next string)) {
	for row := range d.accounts.all() {
		c := row.value.contract.Load()
		switch {
		case c == nil: // deleted, or only in the rules
		case c.afterMove == nil:
			visit(row.key, c.current.Tier, "")
		case c.stored.Until.Passed(now):
			visit(row.key, c.afterMove.Tier, "")
		default:
			visit(row.key, c.current.Tier, c.afterMove.Tier)
		}
	}
}

// Account returns an account's record, which has no tier if there is no such account.
func (d *Domain) Account(id string) AccountRecord {
	if row, _ := d.accounts.find(id); row != nil {
		return row.value.record(id)
	}
	return AccountRecord{ID: id}
}

// Accounts yields a record for each id that is stored or has keys. One that is not stored has no stamp.
func (d *Domain) Accounts() iter.Seq[AccountRecord] {
	return func(yield func(AccountRecord) bool) {
		for row := range d.accounts.all() {
			if !yield(row.value.record(row.key)) {
				return
			}
		}
	}
}

func (a *account) record(id string) AccountRecord {
	record := AccountRecord{ID: id, Stamp: a.stamp, Created: Seconds(a.created)}
	if c := a.contract.Load(); c != nil {
		record.Contract = c.stored
	}
	return record
}
