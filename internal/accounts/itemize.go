package accounts

import (
	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// itemize yields an audit entry for each record of the change, with what the
// copy has as its before. It reports whether yield took them all.
func (c *change) itemize(yield func(audit.Event) bool) bool {
	for _, records := range c.records {
		v, _ := newView(c.rules, c.state, records.Domain, c.now()) // a restore may bring a new domain
		items := itemizer{view: v, state: c.state, keysOfNew: v.keysOfNewAccounts(records), yield: yield}
		for kind := range live.Kinds() {
			if !registeredKinds[kind].itemize(items, records) {
				return false
			}
		}
	}
	return true
}

// itemizer makes the audit entries for one domain's records.
type itemizer struct {
	view
	state *live.State
	// keysOfNew has an item for each account that the records create, with the keys that come with it.
	keysOfNew map[string][]*live.KeyRecord
	yield     func(audit.Event) bool
}

// add yields the entry that a function makes, unless that has no action, and reports whether
// more are wanted. It holds no lock while yield writes to the database.
func (i itemizer) add(entry func() audit.Event) bool {
	i.state.RLock()
	e := entry()
	i.state.RUnlock()
	e.Domain = i.name
	return e.Action == "" || i.yield(e)
}

func (v view) keysOfNewAccounts(records *live.Records) map[string][]*live.KeyRecord {
	keys := map[string][]*live.KeyRecord{}
	for _, a := range records.Accounts {
		if a.Tier == "" {
			continue // a deletion
		}
		exists := v.Contract(a.ID) != nil || v.rules.AccountTier(a.ID) != nil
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
