package live

import (
	"bytes"
	"encoding/json"
	"iter"
	"sync/atomic"
	"unsafe"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// KeyRecord is an API key, known by its hash.
type KeyRecord struct {
	Digest  Digest  `json:"sha256" db:"sha256"`
	Stamp   Stamp   `json:"stamp" db:"updated_at_micros"`
	Account string  `json:"account" db:"account"`
	Created Seconds `json:"created" db:"created_at"`
	Expires Seconds `json:"expires,omitempty" db:"expires_at"`
	Revoked Seconds `json:"revoked,omitempty" db:"revoked_at"`
	// FormerAccount is set, along with Revoked, once the key's account has been deleted.
	FormerAccount bool `json:"former_account,omitempty" db:"former_account"`
	KeySettings
}

// KeySettings are what can be set on a key besides its expiry: its name and its restrictions.
type KeySettings struct {
	Name string `json:"name,omitempty" db:"name"`
	// Limits is the JSON of the key's own limits, or "".
	Limits string `json:"limits,omitempty" db:"limits"`
	// Scopes is the JSON of the scopes that the key may use, sorted, or "" for all.
	Scopes string `json:"scopes,omitempty" db:"scopes"`
}

// StoredScopes returns a key's stored scopes, or nil for all. If they cannot be
// read, it returns one that no rule has, so that the key is refused everywhere.
func StoredScopes(text string) (scopes []string) {
	if text == "" {
		return nil
	}
	err := json.Unmarshal([]byte(text), &scopes)
	if err != nil || len(scopes) == 0 {
		return []string{""}
	}
	return scopes
}

// Keys is the kind of [KeyRecord].
var Keys = &Kind[KeyRecord]{
	Name: "key", In: func(r *Records) *[]KeyRecord { return &r.Keys },
	table: "tollgate_keys", key: []string{"domain", "sha256"},
	apply:   (*Domain).applyKeys,
	compare: func(a, b KeyRecord) int { return bytes.Compare(a.Digest[:], b.Digest[:]) },
}

// keyCopy is a domain's keys in memory.
type keyCopy struct {
	hashTable[Digest, key]
	// restrictions has each combination of limits and scopes once, however many keys have it.
	restrictions hashTable[storedRestrictions, *descriptors.KeyRestrictions]
	// names has the names of keys, by their row numbers. In the rows, the garbage collector would have to read them all.
	names map[uint32]string
}

// storedRestrictions are the Limits and the Scopes of [KeySettings].
type storedRestrictions struct{ limits, scopes string }

// key is an API key in memory. Its digest is the key of its row, and its times are [Seconds].
type key struct {
	stamp   Stamp
	expires atomic.Int64
	// account is a row number. It is set last, and until then the key is unknown.
	account atomic.Uint32
	revoked atomic.Uint32
	// restrictions is a row number of the copy's restrictions, or 0 if the key has no limits and no scopes.
	restrictions atomic.Uint32
	created      uint32
	// next is the row number of the account's next key, or 0.
	next uint32
	// idText is the key's id. It is written once, before account.
	idText        [KeyIDLength]byte
	formerAccount bool
}

// KeyIDLength is the length of a key's id.
const KeyIDLength = 16

// id returns the key's id as a string that shares the row's memory, which is safe because
// rows never move and idText never changes. So neither a request nor a key allocates for it.
func (k *key) id() string { return unsafe.String(&k.idText[0], KeyIDLength) }

func (d *Domain) applyKeys(records []KeyRecord) {
	for i := range records {
		d.applyKey(&records[i])
	}
}

// applyKey stores a key, and links it into its account's list of keys.
func (d *Domain) applyKey(record *KeyRecord) {
	row, number := d.keys.ensure(record.Digest)
	k := &row.value
	k.stamp, k.created, k.formerAccount = record.Stamp, uint32(record.Created), record.FormerAccount
	k.restrictions.Store(d.restrictionsNumber(record))
	if record.Name == "" {
		delete(d.keys.names, number)
	} else {
		put(&d.keys.names, number, record.Name)
	}
	k.expires.Store(int64(record.Expires))
	k.revoked.Store(uint32(record.Revoked))

	holder, holderNumber := d.accounts.ensure(record.Account)
	formerHolder := k.account.Load()
	if formerHolder == holderNumber {
		return
	}
	if formerHolder == 0 {
		copy(k.idText[:], record.Digest.ID())
	} else {
		// A restore can move a key to another account, so take it out of the former one's list.
		link := &d.accounts.at(formerHolder).firstKey
		for *link != number {
			link = &d.keys.at(*link).value.next
		}
		*link = k.next
	}
	k.next, holder.firstKey = holder.firstKey, number
	k.account.Store(holderNumber)
}

// restrictionsNumber returns the row number of a key's limits and scopes, which it adds if they are new. It is 0 for none.
func (d *Domain) restrictionsNumber(record *KeyRecord) uint32 {
	stored := storedRestrictions{limits: record.Limits, scopes: record.Scopes}
	if stored == (storedRestrictions{}) {
		return 0
	}
	row, number := d.keys.restrictions.ensure(stored)
	if row.value == nil {
		d.reportUnreadable(stored.limits, "key", record.Digest.ID())
		row.value = descriptors.NewKeyRestrictions(StoredLimits(stored.limits), StoredScopes(stored.scopes))
	}
	return number
}

// Key implements [descriptors.LiveDomain].
func (d *Domain) Key(sum descriptors.Digest) descriptors.Key {
	row, _ := d.keys.find(Digest(sum))
	if row == nil || row.value.account.Load() == 0 {
		return descriptors.Key{}
	}
	k := &row.value
	holder := d.accounts.at(k.account.Load())
	found := descriptors.Key{ID: k.id(), Account: d.accounts.idOf(holder)}
	if number := k.restrictions.Load(); number != 0 {
		found.Own = d.keys.restrictions.at(number).value
	}
	withdrawn := k.revoked.Load() != 0 || d.passed(Seconds(k.expires.Load()))
	if !withdrawn {
		found.Contract = d.contractNow(holder)
	}
	return found
}

// keyOf returns the record of the key with a row number.
func (d *Domain) keyOf(number uint32) KeyRecord {
	r := d.keys.at(number)
	k := &r.value
	record := KeyRecord{
		Digest: r.key, Stamp: k.stamp, Account: d.accounts.idAt(k.account.Load()),
		Created: Seconds(k.created), Expires: Seconds(k.expires.Load()), Revoked: Seconds(k.revoked.Load()), FormerAccount: k.formerAccount,
	}
	if number := k.restrictions.Load(); number != 0 {
		stored := d.keys.restrictions.at(number).key
		record.Limits, record.Scopes = stored.limits, stored.scopes
	}
	record.Name = d.keys.names[number]
	return record
}

// KeyRecord returns a live key's record, and whether there is one.
func (d *Domain) KeyRecord(sum Digest) (KeyRecord, bool) {
	if r, number := d.keys.find(sum); r != nil {
		return d.keyOf(number), true
	}
	return KeyRecord{}, false
}

// KeysOf yields an account's live keys, revoked ones included.
func (d *Domain) KeysOf(id string) iter.Seq[KeyRecord] {
	return func(yield func(KeyRecord) bool) {
		holder := d.accounts.find(id)
		if holder == nil {
			return
		}
		for number := holder.firstKey; number != 0; number = d.keys.at(number).value.next {
			if !yield(d.keyOf(number)) {
				return
			}
		}
	}
}

// KeysWithPrefix yields the keys whose hashes begin with some bytes. It scans all keys, which
// takes milliseconds for a million and saves an index.
func (d *Domain) KeysWithPrefix(start []byte) iter.Seq[KeyRecord] {
	return func(yield func(KeyRecord) bool) {
		for row := range d.keys.all() {
			if !bytes.HasPrefix(row.key[:], start) {
				continue
			}
			if record, _ := d.KeyRecord(row.key); !yield(record) {
				return
			}
		}
	}
}

// RestrictedKeys yields the id and the restrictions of each key that has any, and is active at a time.
func (d *Domain) RestrictedKeys(now Seconds) iter.Seq2[string, *descriptors.KeyRestrictions] {
	return func(yield func(string, *descriptors.KeyRestrictions) bool) {
		for row := range d.keys.all() {
			k := &row.value
			number := k.restrictions.Load()
			hasEnded := k.revoked.Load() != 0 || Seconds(k.expires.Load()).Passed(now)
			if number == 0 || hasEnded {
				continue
			}
			if !yield(k.id(), d.keys.restrictions.at(number).value) {
				return
			}
		}
	}
}
