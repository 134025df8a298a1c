package accounts

import (
	"iter"
	"net/netip"
	"sync/atomic"

	"github.com/gaissmai/bart"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// domain is one domain's records in memory. Requests read only what is atomic;
// the rest needs the lock of the [state].
type domain struct {
	accounts table[string, account]
	keys     table[digest, key]
	// tiers is replaced on each change, as are deny and allow, which hold expiries.
	tiers       atomic.Pointer[map[tierSlot]*tier]
	deny, allow atomic.Pointer[bart.Table[seconds]]

	ranges    map[netip.Prefix]rangeRecord
	forgotten seconds
	// common shares the terms that many accounts have.
	common map[contract]*terms
}

func newDomain() *domain {
	d := &domain{ranges: map[netip.Prefix]rangeRecord{}, common: map[contract]*terms{}}
	d.tiers.Store(&map[tierSlot]*tier{})
	d.deny.Store(new(bart.Table[seconds]))
	d.allow.Store(new(bart.Table[seconds]))
	return d
}

type account struct {
	// terms is nil once the account is deleted.
	terms    atomic.Pointer[terms]
	stamp    stamp
	created  uint32
	firstKey uint32
}

// terms is a contract, and the same made ready for requests.
type terms struct {
	contract contract
	// before is in force until the contract's Until, and after from then on.
	// With no Until, after is nil.
	before descriptors.Terms
	after  *descriptors.Terms
}

// inForce returns the terms that hold now.
func (t *terms) inForce() *descriptors.Terms {
	if t.contract.Until.passed() {
		return t.after
	}
	return &t.before
}

type key struct {
	stamp   stamp
	expires atomic.Int64
	// account is a row number. It is set last, and until then the key is unknown.
	account atomic.Uint32
	revoked atomic.Uint32
	created uint32
	// next is the row of the account's next key.
	next uint32
}

type tierSlot struct {
	id       string
	override bool
}

type tier struct {
	record tierRecord
	// ready is the record's limits. It is nil for an override that was reverted.
	ready *descriptors.Tier
	// override is set if the record is an override that is in force.
	override *descriptors.TierOverride
}

func tierOf(record tierRecord) tier {
	t := tier{record: record}
	limits := storedLimits(record.Limits)
	if limits == nil {
		return t
	}
	t.ready = descriptors.NewTier(record.Name, limits)
	if record.Override {
		t.override = descriptors.NewTierOverride(t.ready, storedLimits(record.Base))
	}
	return t
}

// Key implements [descriptors.LiveDomain].
func (d *domain) Key(sum descriptors.Digest) (string, *descriptors.Terms) {
	row, _ := d.keys.find(digest(sum))
	if row == nil || row.value.account.Load() == 0 {
		return "", nil
	}
	k := &row.value
	holder := d.accounts.at(k.account.Load())
	terms := holder.value.terms.Load()
	if terms == nil || k.revoked.Load() != 0 || seconds(k.expires.Load()).passed() {
		return holder.key, nil
	}
	return holder.key, terms.inForce()
}

// Terms implements [descriptors.LiveDomain].
func (d *domain) Terms(id string) *descriptors.Terms {
	if row, _ := d.accounts.find(id); row != nil {
		if terms := row.value.terms.Load(); terms != nil {
			return terms.inForce()
		}
	}
	return nil
}

// Override implements [descriptors.LiveDomain].
func (d *domain) Override(id string) *descriptors.TierOverride {
	return d.tier(tierSlot{id, true}).override
}

// LastKnown implements [descriptors.LiveDomain].
func (d *domain) LastKnown(id string) *descriptors.Tier { return d.tier(tierSlot{id, false}).ready }

func (d *domain) tier(slot tierSlot) tier {
	if t := (*d.tiers.Load())[slot]; t != nil {
		return *t
	}
	return tier{}
}

// Action implements [descriptors.LiveDomain]. A deny wins, however wide.
func (d *domain) Action(client netip.Prefix) descriptors.Action {
	switch {
	case covers(d.deny.Load(), client):
		return descriptors.Deny
	case covers(d.allow.Load(), client):
		return descriptors.Allow
	}
	return ""
}

func covers(ranges *bart.Table[seconds], client netip.Prefix) bool {
	for client.IsValid() {
		found, expires, ok := ranges.LookupPrefixLPM(client)
		if !ok || !expires.passed() {
			return ok
		}
		// An expired range may lie within one that holds.
		client = netip.PrefixFrom(client.Addr(), found.Bits()-1)
	}
	return false
}

func accountOf(r *row[string, account]) accountRecord {
	record := accountRecord{ID: r.key, Stamp: r.value.stamp, Created: seconds(r.value.created)}
	if terms := r.value.terms.Load(); terms != nil {
		record.contract = terms.contract
	}
	return record
}

// account returns an account's record, which has no tier if there is no such account.
func (d *domain) account(id string) accountRecord {
	if r, _ := d.accounts.find(id); r != nil {
		return accountOf(r)
	}
	return accountRecord{ID: id}
}

func (d *domain) keyOf(r *row[digest, key]) keyRecord {
	k := &r.value
	return keyRecord{
		Digest: r.key, Stamp: k.stamp, Account: d.accounts.at(k.account.Load()).key,
		Created: seconds(k.created), Expires: seconds(k.expires.Load()), Revoked: seconds(k.revoked.Load()),
	}
}

func (d *domain) key(sum digest) (keyRecord, bool) {
	if r, _ := d.keys.find(sum); r != nil {
		return d.keyOf(r), true
	}
	return keyRecord{}, false
}

func (d *domain) keysOf(id string) iter.Seq[keyRecord] {
	return func(yield func(keyRecord) bool) {
		holder, _ := d.accounts.find(id)
		if holder == nil {
			return
		}
		for number := holder.value.firstKey; number != 0 && yield(d.keyOf(d.keys.at(number))); {
			number = d.keys.at(number).value.next
		}
	}
}
