package accounts

import (
	"iter"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"unsafe"

	"github.com/gaissmai/bart"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// domain is one domain's records in memory. Requests read only what is atomic.
// The rest needs the lock of the [state].
type domain struct {
	clock clock.Clock
	log   *slog.Logger

	accounts hashTable[string, account]
	keys     hashTable[Digest, key]
	// keyTerms has each combination of limits and scopes once, however many keys have it. Its keys have no Name.
	keyTerms hashTable[KeyTerms, *descriptors.KeyRestrictions]
	// tiers is replaced on each change.
	tiers atomic.Pointer[map[tierKey]*tier]
	// deny and allow have each range's expiry. They are replaced on each change.
	deny, allow atomic.Pointer[bart.Table[Seconds]]
	// grantTotals has the sum of each account's grants in each scope.
	grantTotals hashTable[accountScope, atomic.Int64]

	// grants has each account's grants, sorted by id.
	grants map[string][]GrantRecord

	// limitPeriods has the overrides of limits as requests use them, by their ends. It is replaced on each change.
	limitPeriods atomic.Pointer[[]limitPeriod]
	// limits has the latest override of each name. One that has ended stays, so that
	// an older backup cannot bring back the one that it replaced.
	limits map[string]LimitRecord

	ranges map[netip.Prefix]RangeRecord
	// keyNames has the names of keys, by their row numbers. In the rows, the garbage collector would have to read them all.
	keyNames map[uint32]string
	// sharedTerms has the terms of plain contracts, which many accounts have in common.
	sharedTerms map[Contract]*terms
}

func newDomain(clock clock.Clock, log *slog.Logger) *domain {
	d := &domain{clock: clock, log: log, ranges: map[netip.Prefix]RangeRecord{}, sharedTerms: map[Contract]*terms{}}
	d.grants = map[string][]GrantRecord{}
	d.keyNames = map[uint32]string{}
	d.tiers.Store(&map[tierKey]*tier{})
	d.limits = map[string]LimitRecord{}
	d.limitPeriods.Store(&[]limitPeriod{})
	d.deny.Store(new(bart.Table[Seconds]))
	d.allow.Store(new(bart.Table[Seconds]))
	return d
}

// account is an account in memory. Its id is the key of its row.
type account struct {
	// terms is nil if the account is deleted, or is only in the rule file.
	terms   atomic.Pointer[terms]
	stamp   Stamp
	created uint32
	// firstKey is the row number of one of its keys, or 0. The others follow from that one.
	firstKey uint32
}

// terms is a contract, and the same in the form that requests use.
type terms struct {
	contract Contract
	current  descriptors.Contract
	// afterMove holds from the contract's Until on. It is nil if no move is planned.
	afterMove *descriptors.Contract
}

// key is an API key in memory. Its digest is the key of its row, and its times are [Seconds].
type key struct {
	stamp   Stamp
	expires atomic.Int64
	// account is a row number. It is set last, and until then the key is unknown.
	account atomic.Uint32
	revoked atomic.Uint32
	// terms is a row number of the domain's keyTerms, or 0 if the key has no limits and no scopes.
	terms   atomic.Uint32
	created uint32
	// next is the row number of the account's next key, or 0.
	next uint32
	// idText is the key's id. It is written once, before account.
	idText        [idLength]byte
	formerAccount bool
}

// idLength is the length of a key's id.
const idLength = 16

// id returns the key's id as a string that shares the row's memory, which is safe because
// rows never move and idText never changes. So neither a request nor a key allocates for it.
func (k *key) id() string { return unsafe.String(&k.idText[0], idLength) }

// tierKey names a tier's override, or its copy from the rules.
type tierKey struct {
	id       string
	override bool
}

// tier is a tier's record in memory, with its limits parsed.
type tier struct {
	record TierRecord
	// parsed is the record's limits. It is nil for an override that was reverted.
	parsed *descriptors.Tier
	// override is set if the record is an override that is in force.
	override *descriptors.Patches
}

func tierOf(record TierRecord) tier {
	t := tier{record: record}
	limits := storedLimits(record.Limits)
	if limits == nil {
		return t
	}
	t.parsed = descriptors.NewTier(record.Name, limits)
	if record.Override {
		t.override = descriptors.TierPatches(storedLimits(record.Base), t.parsed)
	}
	return t
}

// passed reports whether there is a time and it has come. Most requests have none,
// and so do not read the clock.
func (d *domain) passed(at Seconds) bool { return at != 0 && at.Passed(SecondsOf(d.clock.Now())) }

// termsNow returns the terms that an account is on, or nil.
func (d *domain) termsNow(a *account) *descriptors.Contract {
	t := a.terms.Load()
	switch {
	case t == nil:
		return nil
	case d.passed(t.contract.Until):
		return t.afterMove
	}
	return &t.current
}

// Key implements [descriptors.LiveDomain].
func (d *domain) Key(sum descriptors.Digest) descriptors.Key {
	row, _ := d.keys.find(Digest(sum))
	if row == nil || row.value.account.Load() == 0 {
		return descriptors.Key{}
	}
	k := &row.value
	holder := d.accounts.at(k.account.Load())
	found := descriptors.Key{ID: k.id(), Account: holder.key}
	if number := k.terms.Load(); number != 0 {
		found.Own = d.keyTerms.at(number).value
	}
	withdrawn := k.revoked.Load() != 0 || d.passed(Seconds(k.expires.Load()))
	if !withdrawn {
		found.Contract = d.termsNow(&holder.value)
	}
	return found
}

// Contract implements [descriptors.LiveDomain].
func (d *domain) Contract(id string) *descriptors.Contract {
	if row, _ := d.accounts.find(id); row != nil {
		return d.termsNow(&row.value)
	}
	return nil
}

// Override implements [descriptors.LiveDomain].
func (d *domain) Override(id string) *descriptors.Patches {
	return d.tier(tierKey{id: id, override: true}).override
}

// LastKnown implements [descriptors.LiveDomain].
func (d *domain) LastKnown(id string) *descriptors.Tier {
	return d.tier(tierKey{id: id, override: false}).parsed
}

// tier returns a stored tier, or the zero tier if there is none.
func (d *domain) tier(key tierKey) tier {
	if t := (*d.tiers.Load())[key]; t != nil {
		return *t
	}
	return tier{}
}

// Action implements [descriptors.LiveDomain]. A deny wins, however wide.
func (d *domain) Action(client netip.Prefix) descriptors.Action {
	switch {
	case d.covers(d.deny.Load(), client):
		return descriptors.Deny
	case d.covers(d.allow.Load(), client):
		return descriptors.Allow
	}
	return ""
}

// covers reports whether a client is within one of the ranges that has not expired.
func (d *domain) covers(ranges *bart.Table[Seconds], client netip.Prefix) bool {
	for client.IsValid() {
		found, expires, ok := ranges.LookupPrefixLPM(client)
		if !ok {
			return false
		}
		if !d.passed(expires) {
			return true
		}
		// An expired range may lie within one that holds.
		client = netip.PrefixFrom(client.Addr(), found.Bits()-1)
	}
	return false
}

// account returns an account's record, which has no tier if there is no such account.
func (d *domain) account(id string) AccountRecord {
	record := AccountRecord{ID: id}
	row, _ := d.accounts.find(id)
	if row == nil {
		return record
	}
	record.Stamp, record.Created = row.value.stamp, Seconds(row.value.created)
	if terms := row.value.terms.Load(); terms != nil {
		record.Contract = terms.contract
	}
	return record
}

// keyOf returns the record of the key with a row number.
func (d *domain) keyOf(number uint32) KeyRecord {
	r := d.keys.at(number)
	k := &r.value
	record := KeyRecord{
		Digest: r.key, Stamp: k.stamp, Account: d.accounts.at(k.account.Load()).key,
		Created: Seconds(k.created), Expires: Seconds(k.expires.Load()), Revoked: Seconds(k.revoked.Load()), FormerAccount: k.formerAccount,
	}
	if terms := k.terms.Load(); terms != 0 {
		record.KeyTerms = d.keyTerms.at(terms).key
	}
	record.Name = d.keyNames[number]
	return record
}

// key returns a live key's record, and whether there is one.
func (d *domain) key(sum Digest) (KeyRecord, bool) {
	if r, number := d.keys.find(sum); r != nil {
		return d.keyOf(number), true
	}
	return KeyRecord{}, false
}

// keysOf yields an account's live keys, revoked ones included.
func (d *domain) keysOf(id string) iter.Seq[KeyRecord] {
	return func(yield func(KeyRecord) bool) {
		holder, _ := d.accounts.find(id)
		if holder == nil {
			return
		}
		for number := holder.value.firstKey; number != 0; number = d.keys.at(number).value.next {
			if !yield(d.keyOf(number)) {
				return
			}
		}
	}
}
