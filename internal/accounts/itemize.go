package accounts

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
)

// itemize yields an audit entry for each record of the change, with what the
// copy has as its before. It reports whether yield took them all.
func (c *change) itemize(yield func(audit.Event) bool) bool {
	for _, records := range c.records {
		v, _ := newView(c.rules, c.state, records.Domain, c.now()) // a restore may bring a new domain
		items := itemizer{view: v, state: c.state, newKeys: c.newKeys, yield: yield}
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
	state   *live.State
	newKeys *newKeys
	yield   func(audit.Event) bool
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

// newKeys has the keys of a large change whose accounts do not exist yet. The
// entry that creates an account lists its keys, and those come in other parts.
type newKeys struct{ keys []newKey }

// newKey has a hash of its account, and the bytes of its id, so that a million take little memory.
type newKey struct {
	account, id uint64
	isListed    bool
}

func accountHash(domain, account string) uint64 {
	return maphash.Comparable(digestSeed, [2]string{domain, account})
}

// collect adds those of a part. The caller holds the copy's lock.
func (n *newKeys) collect(part *change) {
	for _, records := range part.records {
		v, _ := newView(part.rules, part.state, records.Domain, part.now())
		for _, k := range records.Keys {
			if exists := v.Contract(k.Account) != nil || v.rules.AccountTier(k.Account) != nil; !exists {
				n.keys = append(n.keys, newKey{account: accountHash(records.Domain, k.Account), id: binary.BigEndian.Uint64(k.Digest[:])})
			}
		}
	}
}

// sort must follow the last collect.
func (n *newKeys) sort() {
	slices.SortFunc(n.keys, func(x, y newKey) int { return cmp.Or(cmp.Compare(x.account, y.account), cmp.Compare(x.id, y.id)) })
}

// of returns an account's keys.
func (n *newKeys) of(domain, account string) []newKey {
	hash := accountHash(domain, account)
	first, _ := slices.BinarySearchFunc(n.keys, hash, func(k newKey, hash uint64) int { return cmp.Compare(k.account, hash) })
	end := first + sort.Search(len(n.keys)-first, func(i int) bool { return n.keys[first+i].account > hash })
	return n.keys[first:end]
}

// list returns the ids of an account's keys, for the entry that creates it.
func (n *newKeys) list(domain, account string) (ids []string) {
	keys := n.of(domain, account)
	for i := range keys {
		keys[i].isListed, ids = true, append(ids, fmt.Sprintf("%016x", keys[i].id))
	}
	return ids
}

// areListed reports whether an entry has listed an account's keys.
func (n *newKeys) areListed(domain, account string) bool {
	keys := n.of(domain, account)
	return len(keys) > 0 && keys[0].isListed
}
