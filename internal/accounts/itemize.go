package accounts

import (
	"encoding/json"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// accountWithKeys is the audit entry's view of an account that was deleted, or that an
// import or a restore made. Its keys are listed here, and get no entries of their own.
type accountWithKeys struct {
	Account
	Keys []string `json:"keys,omitempty"`
}

// itemize yields an audit entry for each record of the change, with what the
// copy has as its before. It reports whether yield took them all.
func (c *change) itemize(yield func(Event) bool) bool {
	for _, records := range c.records {
		v, _ := newView(c.rules, c.state, records.Domain, c.now()) // a restore may bring a new domain
		items := itemizer{view: v, state: c.state, yield: yield}
		keysOfNew := items.keysOfNewAccounts(records)
		more := itemizeEach(items, records.Tiers, items.tierEntry) &&
			itemizeEach(items, records.Accounts, func(a AccountRecord) Event { return items.accountEntry(a, keysOfNew[a.ID]) }) &&
			itemizeEach(items, records.Keys, func(k KeyRecord) Event { return items.keyEntry(k, keysOfNew) }) &&
			itemizeEach(items, records.Ranges, items.rangeEntry) &&
			itemizeEach(items, records.Grants, items.grantEntry) &&
			itemizeEach(items, records.Limits, items.limitEntry) &&
			itemizeEach(items, records.Tokens, items.tokenEntry)
		if !more {
			return false
		}
	}
	return true
}

// itemizer makes the audit entries for one domain's records. Its methods return
// the zero Event for a record that needs no entry.
type itemizer struct {
	view
	state *state
	yield func(Event) bool
}

// itemizeEach yields the entry of each record, unless it has no action. It holds
// no lock while yield writes to the database.
func itemizeEach[R any](items itemizer, records []R, entry func(R) Event) bool {
	for _, record := range records {
		items.state.mu.RLock()
		e := entry(record)
		items.state.mu.RUnlock()
		e.Domain = items.name
		if e.Action == "" {
			continue
		}
		if !items.yield(e) {
			return false
		}
	}
	return true
}

// keysOfNewAccounts has an item for each account that the records create, with the keys that come with it.
func (i itemizer) keysOfNewAccounts(records *Records) map[string][]*KeyRecord {
	keys := map[string][]*KeyRecord{}
	for _, a := range records.Accounts {
		if a.Tier == "" {
			continue // a deletion
		}
		exists := i.Contract(a.ID) != nil || i.rules.AccountTier(a.ID) != nil
		if !exists {
			keys[a.ID] = nil
		}
	}
	for at := range records.Keys {
		k := &records.Keys[at]
		if others, isNew := keys[k.Account]; isNew {
			keys[k.Account] = append(others, k)
		}
	}
	return keys
}

func (i itemizer) accountEntry(record AccountRecord, keys []*KeyRecord) Event {
	before, err := i.findAccount(record.ID)
	existed := err == nil
	switch {
	case existed && record.Tier == "":
		return Event{Action: "account.delete", Subject: record.ID, Before: before.forAudit()}
	case existed:
		return Event{Action: "account.update", Subject: record.ID, Before: before.forAudit(), After: record.describe(i.view).forAudit()}
	case record.Tier == "":
		return Event{}
	}
	created := accountWithKeys{Account: record.describe(i.view)}
	for _, k := range keys {
		created.Keys = append(created.Keys, k.Digest.id())
	}
	return Event{Action: "account.create", Subject: record.ID, After: asJSON(created)}
}

func (i itemizer) keyEntry(record KeyRecord, keysOfNew map[string][]*KeyRecord) Event {
	if _, listed := keysOfNew[record.Account]; listed {
		return Event{}
	}
	e := Event{Action: "key.create", Subject: record.Account, After: asJSON(record.describe(i.view))}
	before, known := i.key(record.Digest)
	if before.Revoked != 0 {
		return Event{} // it is only marked as a former account's
	}
	if known {
		e.Action, e.Before = "key.update", asJSON(before.describe(i.view))
	}
	if e.Before != nil && record.Revoked != 0 {
		e.Action = "key.revoke"
	}
	return e
}

func (i itemizer) tierEntry(record TierRecord) Event {
	id := descriptors.TierID(record.Name)
	old := i.tier(tierKey{id: id, override: true})
	revertsNothing := record.Limits == "" && old.override == nil
	if !record.Override || revertsNothing {
		return Event{}
	}
	e := Event{Action: "tier.override", Subject: record.Name}
	if record.Limits == "" {
		e.Action = "tier.revert"
	}
	e.Before = asJSON(i.describeTier(id, old, 0).Limits)
	e.After = asJSON(i.describeTier(id, tierOf(record), 0).Limits)
	return e
}

func (i itemizer) rangeEntry(record RangeRecord) Event {
	var before json.RawMessage
	if old := i.ranges[record.CIDR]; old.holds(i.now) {
		before = asJSON(old.describe())
	}
	switch {
	case record.holds(i.now):
		return Event{Action: "range.put", Subject: record.CIDR.String(), Before: before, After: asJSON(record.describe())}
	case before != nil:
		return Event{Action: "range.delete", Subject: record.CIDR.String(), Before: before}
	}
	return Event{}
}
