package accounts

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Key is an API key, without the key itself.
type Key struct {
	ID            string          `json:"id" doc:"The first 16 hex digits of the key's SHA-256."`
	Account       string          `json:"account"`
	Name          string          `json:"name,omitempty"`
	Source        Source          `json:"source" enum:"live,rules"`
	Status        string          `json:"status" enum:"active,expired,revoked"`
	Limits        json.RawMessage `json:"limits,omitempty" schema:"LimitList"`
	Scopes        []string        `json:"scopes,omitempty" doc:"Left out if the key may use all."`
	CreatedAt     time.Time       `json:"created_at,omitzero"`
	ExpiresAt     time.Time       `json:"expires_at,omitzero"`
	RevokedAt     time.Time       `json:"revoked_at,omitzero"`
	LastUsedAt    time.Time       `json:"last_used_at,omitzero" doc:"The minute in which it last came with a request, admitted or not. It may be a minute behind."`
	LastUseUnread bool            `json:"last_use_unread,omitempty" doc:"The database did not answer in time, so the key may have been used later than last_used_at, or although that is absent."`
	FormerAccount bool            `json:"former_account,omitempty" doc:"It belonged to an account that has been deleted, and not to a later one with the same id."`
	// ETag changes whenever the key does, but not when it is used. See [IfMatch].
	ETag string `json:"etag,omitempty" doc:"Send it as If-Match, so that a change is refused if another came first."`
}

// IssuedKey is a new key. Secret is set if it was generated, and is kept nowhere.
type IssuedKey struct {
	Key
	Secret string `json:"key,omitempty" doc:"The key itself, only when it was just generated."`
}

// NewKey asks for a key to be generated, or else gives one or its SHA-256.
type NewKey struct {
	Key       *string         `json:"key,omitempty" doc:"A key that was issued elsewhere, of at least 16 characters and not masked."`
	SHA256    *string         `json:"sha256,omitempty" doc:"The hash of such a key, in its place."`
	ExpiresAt string          `json:"expires_at,omitempty" schema:"When"`
	Name      string          `json:"name,omitempty" maxLength:"256"`
	Limits    json.RawMessage `json:"limits,omitempty" schema:"Limits"`
	Scopes    []string        `json:"scopes,omitzero" nullable:"true" minItems:"1" doc:"The scopes that it may use, such as default. Without it, all."`
}

// KeyChange sets the fields that are given.
type KeyChange struct {
	ExpiresAt Optional[string]          `json:"expires_at,omitzero" schema:"When"`
	Name      Optional[string]          `json:"name,omitzero" maxLength:"256"`
	Limits    Optional[json.RawMessage] `json:"limits,omitzero" schema:"Limits"`
	Scopes    Optional[[]string]        `json:"scopes,omitzero" nullable:"true" minItems:"1" doc:"The scopes that it may use, such as default. Null is all."`
}

var errExpired = refuse(Invalid, "expires_at", "it has passed already")

var errNoKey = refuse(NotFound, "id", "no key has that id, which is the first 16 hex digits of the key's SHA-256")

// describe returns the key as it is in a view, without its ETag and its last use.
// A record with no stamp stands for a key in the rules.
func (k KeyRecord) describe(v view) Key {
	key := Key{
		ID: k.Digest.id(), Account: k.Account, Source: Live, Status: k.status(v.now),
		Name: k.Name, Limits: v.shownKeyLimits(k.Limits), Scopes: v.rules.ScopeNames(storedScopes(k.Scopes)),
		CreatedAt: k.Created.Time(), ExpiresAt: k.Expires.Time(), RevokedAt: k.Revoked.Time(), FormerAccount: k.FormerAccount,
	}
	if k.Stamp == 0 {
		key.Source = FromRules
	}
	return key
}

// status returns whether the key is active, revoked or expired at a time.
func (k KeyRecord) status(now Seconds) string {
	switch {
	case k.Revoked != 0:
		return "revoked"
	case k.Expires.Passed(now):
		return "expired"
	}
	return "active"
}

// tagged returns the key as it is in a view, with its ETag.
func (k KeyRecord) tagged(v view) Key {
	key := k.describe(v)
	key.ETag = entityTag(k.Stamp, asJSON(key))
	return key
}

// AddKey gives a live account a key.
func (r *Registry) AddKey(ctx context.Context, domain, account string, given NewKey) (IssuedKey, error) {
	record, field, secret := KeyRecord{Account: CleanName(account)}, "key", ""
	var err error
	switch {
	case given.Key != nil && given.SHA256 != nil:
		err = refuse(Invalid, "sha256", "give the key or its SHA-256, not both")
	case given.SHA256 != nil:
		field = "sha256"
		record.Digest, err = ParseDigest(*given.SHA256)
	case given.Key != nil:
		record.Digest, err = DigestOfKey(*given.Key)
	default:
		secret = "tg_" + rand.Text()
		record.Digest = Digest(descriptors.DigestOf(secret))
	}
	if err == nil {
		record.Expires, err = parseTime("expires_at", given.ExpiresAt)
	}
	if err != nil {
		return IssuedKey{}, err
	}
	return update(ctx, r, domain, func(e *edit) (IssuedKey, error) {
		if record.Expires.Passed(e.now) {
			return IssuedKey{}, errExpired
		}
		if err := e.checkFree(field, record.Digest); err != nil {
			return IssuedKey{}, err
		}
		holder, err := e.findAccount(record.Account)
		switch {
		case err != nil:
			return IssuedKey{}, err
		case holder.Source == FromRules:
			return IssuedKey{}, refuse(Conflict, "account", "it is only in the rule file; set its tier first, which makes it live")
		}
		terms := KeyChange{Name: Set(given.Name), Limits: Set(given.Limits), Scopes: Set(given.Scopes)}
		record.KeyTerms, err = e.editedKeyTerms(KeyRecord{Digest: record.Digest}, terms)
		if err != nil {
			return IssuedKey{}, err
		}
		record.Stamp, record.Created = e.stamp, e.now
		e.out.Keys = append(e.out.Keys, record)
		e.audit("key.create", record.Account, nil, asJSON(record.describe(e.view)))
		return IssuedKey{record.tagged(e.view), secret}, nil
	})
}

// checkFree refuses a key that is stored already, or is in the rule file. The error names the field.
func (v view) checkFree(field string, sum Digest) error {
	old, taken := v.key(sum)
	switch {
	case taken && old.Revoked != 0:
		return refuse(Conflict, field, "it was revoked, and a revoked key cannot be used again")
	case taken:
		return refuse(Conflict, field, fmt.Sprintf("account %q has it already", old.Account))
	}
	if holder := v.rules.Holder(descriptors.Digest(sum)); holder != "" {
		return refuse(Conflict, field, fmt.Sprintf("the rule file has it already, for account %q", holder))
	}
	return nil
}

// findKey returns the key with an id, live or from the rules. It scans all keys,
// which takes milliseconds for a million and saves an index.
func (v view) findKey(id string) (found KeyRecord, err error) {
	start, err := hex.DecodeString(id)
	if err != nil || len(id) != idLength {
		return found, errNoKey
	}
	matches := 0
	for r := range v.keys.all() {
		if bytes.HasPrefix(r.key[:], start) {
			found, _ = v.key(r.key)
			matches++
		}
	}
	for sum, account := range v.rules.Keys() {
		if bytes.HasPrefix(sum[:], start) && Digest(sum) != found.Digest {
			found = KeyRecord{Digest: Digest(sum), Account: account}
			matches++
		}
	}
	switch matches {
	case 0:
		return found, errNoKey
	case 1:
		return found, nil
	}
	return found, refuse(Conflict, "id", "several imported hashes begin alike; delete the account to revoke them")
}

// Key returns the key with an id.
func (r *Registry) Key(ctx context.Context, domain, id string) (Key, error) {
	key, err := read(r, domain, func(v view) (Key, error) {
		record, err := v.findKey(id)
		return record.tagged(v), err
	})
	return r.withLastUse(ctx, domain, key, err)
}

// Keys lists an account's keys, revoked ones included: the active ones first, and then the newest.
// A search looks at ids and names.
func (r *Registry) Keys(ctx context.Context, domain, account string, q Query) (Page[Key], error) {
	account = CleanName(account)
	page, err := read(r, domain, func(v view) (Page[Key], error) {
		records := map[string]KeyRecord{}
		for sum, holder := range v.rules.Keys() {
			if _, live := v.key(Digest(sum)); holder == account && !live {
				records[sum.ID()] = KeyRecord{Digest: Digest(sum), Account: account}
			}
		}
		for record := range v.keysOf(account) {
			records[record.Digest.id()] = record
		}
		p := newPager(q)
		byPosition := map[string]KeyRecord{}
		for id, record := range records {
			if p.finds(id) || p.finds(record.Name) {
				position := record.listPosition(v.now)
				byPosition[position] = record
				p.offer(position)
			}
		}
		_, err := v.findAccount(account)
		return pageOf(p, func(position string) Key { return byPosition[position].tagged(v) }), err
	})
	r.fillLastUse(ctx, domain, page.Items)
	return page, err
}

// ChangeKey sets a live key's expiry, name, limits or scopes.
func (r *Registry) ChangeKey(ctx context.Context, domain, id string, given KeyChange, ifMatch IfMatch) (Key, error) {
	expires, err := parseTime("expires_at", given.ExpiresAt.Value)
	if err != nil {
		return Key{}, err
	}
	setsTerms := given.Name.Given || given.Limits.Given || given.Scopes.Given
	if !given.ExpiresAt.Given && !setsTerms {
		return Key{}, refuse(Invalid, "expires_at", "give a time, or null for none; or give a name, limits or scopes")
	}
	key, err := update(ctx, r, domain, func(e *edit) (Key, error) {
		old, err := e.findKey(id)
		if err != nil {
			return Key{}, err
		}
		if err := ifMatch.check(old.tagged(e.view).ETag); err != nil {
			return Key{}, err
		}
		next := old
		if given.ExpiresAt.Given {
			next.Expires = expires
		}
		next.KeyTerms, err = e.editedKeyTerms(old, given)
		switch {
		case err != nil || next == old:
			return old.tagged(e.view), err
		case old.Stamp == 0 && next.Expires != old.Expires:
			return Key{}, refuse(Conflict, "id", "the key is in the rule file, where it cannot expire; revoke it instead")
		case old.Stamp == 0:
			return Key{}, refuse(Conflict, "id", "the key is in the rule file, where it has no name, limits or scopes; issue a live key instead")
		case old.Revoked != 0:
			return Key{}, refuse(Conflict, "id", "the key is revoked")
		}
		return e.putKey("key.update", old, next), nil
	})
	return r.withLastUse(ctx, domain, key, err)
}

// RevokeKey ends a key for good, even one that the rules list.
func (r *Registry) RevokeKey(ctx context.Context, domain, id string) (Key, error) {
	key, err := update(ctx, r, domain, func(e *edit) (Key, error) {
		old, err := e.findKey(id)
		if err != nil || old.Revoked != 0 {
			return old.tagged(e.view), err
		}
		next := old
		next.Revoked = e.now
		return e.putKey("key.revoke", old, next), nil
	})
	return r.withLastUse(ctx, domain, key, err)
}

// putKey adds a new version of a key to the change, with its audit entry.
func (e *edit) putKey(action string, old, next KeyRecord) Key {
	next.Stamp = e.stamp
	e.out.Keys = append(e.out.Keys, next)
	e.audit(action, next.Account, asJSON(old.describe(e.view)), asJSON(next.describe(e.view)))
	return next.tagged(e.view)
}
