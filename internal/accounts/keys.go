package accounts

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Key is an API key, without the key itself.
type Key struct {
	// ID is the first 16 hex digits of its SHA-256.
	ID      string `json:"id"`
	Account string `json:"account"`
	Source  Source `json:"source"`
	// Status is active, expired or revoked.
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// IssuedKey is a new key. Secret is set if it was generated, and is kept nowhere.
type IssuedKey struct {
	Key
	Secret string `json:"key,omitempty"`
}

// NewKey asks for a key to be generated, or else gives one or its SHA-256.
type NewKey struct {
	Key       *string `json:"key,omitempty"`
	SHA256    *string `json:"sha256,omitempty"`
	ExpiresAt string  `json:"expires_at,omitempty"`
}

// KeyChange moves a key's expiry, or clears it.
type KeyChange struct {
	ExpiresAt Optional[string] `json:"expires_at,omitzero"`
}

// The bounds of a key that was issued elsewhere.
const (
	MinKeyLength = 16
	MaxKeyBytes  = 4096
)

var errNoKey = refuse(NotFound, "id", "no key has that id, which is the first 16 hex digits of the key's SHA-256")

// A record with no stamp stands for a key in the rules.
func (k keyRecord) public() Key {
	key := Key{
		ID: k.Digest.id(), Account: k.Account, Source: Live, Status: "active",
		CreatedAt: k.Created.time(), ExpiresAt: k.Expires.time(), RevokedAt: k.Revoked.time(),
	}
	switch {
	case k.Stamp == 0:
		key.Source = FromRules
	case k.Revoked != 0:
		key.Status = "revoked"
	case k.Expires.passed():
		key.Status = "expired"
	}
	return key
}

func digestOfKey(key string) (digest, error) {
	key = strings.TrimSpace(key)
	bare := key
	if scheme, rest, found := strings.Cut(key, " "); found && strings.EqualFold(scheme, "bearer") {
		bare = strings.TrimSpace(rest)
	}
	if err := checkKey(bare); err != nil {
		return digest{}, err
	}
	return digest(descriptors.DigestOf(key)), nil
}

// checkKey refuses what would become a key that anyone could guess, or that nobody could send.
func checkKey(key string) error {
	const orHash = "; if it really is the key, give its sha256 instead"
	unsendable := func(r rune) bool { return r <= ' ' || r > '~' }
	switch {
	case len(key) > MaxKeyBytes:
		return refuse(Invalid, "key", fmt.Sprintf("it has more than %d characters", MaxKeyBytes))
	case isMasked(key):
		return refuse(Invalid, "key", "it is masked, or a placeholder"+orHash)
	case strings.ContainsFunc(key, unsendable):
		return refuse(Invalid, "key", "it must be ASCII characters, with no spaces")
	case passwordHash.MatchString(key):
		return refuse(Invalid, "key", "it is a salted hash, which no request can match; give the key or its SHA-256")
	case len(key) < MinKeyLength:
		return refuse(Invalid, "key", fmt.Sprintf("it has fewer than %d characters, so it could be guessed", MinKeyLength)+orHash)
	}
	return nil
}

func parseDigest(text string) (sum digest, err error) {
	if err := sum.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
		return sum, refuse(Invalid, "sha256", err.Error())
	}
	if emptyDigests[sum] {
		return sum, refuse(Invalid, "sha256", "it is the hash of an empty key, or of a marker for one")
	}
	return sum, nil
}

// AddKey gives a live account a key.
func (r *Registry) AddKey(ctx context.Context, domain, account string, given NewKey) (IssuedKey, error) {
	record, field, secret := keyRecord{Account: cleanName(account)}, "key", ""
	var err error
	switch {
	case given.Key != nil && given.SHA256 != nil:
		err = refuse(Invalid, "sha256", "give the key or its SHA-256, not both")
	case given.SHA256 != nil:
		field = "sha256"
		record.Digest, err = parseDigest(*given.SHA256)
	case given.Key != nil:
		record.Digest, err = digestOfKey(*given.Key)
	default:
		secret = "tg_" + rand.Text()
		record.Digest = digest(descriptors.DigestOf(secret))
	}
	if err == nil {
		record.Expires, err = parseTime("expires_at", given.ExpiresAt)
	}
	if err == nil && record.Expires.passed() {
		err = refuse(Invalid, "expires_at", "it has passed already")
	}
	if err != nil {
		return IssuedKey{}, err
	}
	return update(ctx, r, domain, func(c *change) (IssuedKey, error) {
		if err := c.checkFree(field, record.Digest); err != nil {
			return IssuedKey{}, err
		}
		switch holder, err := c.findAccount(record.Account); {
		case err != nil:
			return IssuedKey{}, err
		case holder.Source == FromRules:
			return IssuedKey{}, refuse(Conflict, "account", "it is only in the rule file; set its tier first, which makes it live")
		}
		record.Stamp, record.Created = c.stamp, c.now()
		c.out.Keys = append(c.out.Keys, record)
		c.audit("key.create", record.Account, nil, asJSON(record.public()))
		return IssuedKey{record.public(), secret}, nil
	})
}

func (s scope) checkFree(field string, sum digest) error {
	switch old, taken := s.key(sum); {
	case taken && old.Revoked != 0:
		return refuse(Conflict, field, "it was revoked, and a revoked key cannot be used again")
	case taken:
		return refuse(Conflict, field, fmt.Sprintf("account %q has it already", old.Account))
	}
	if holder := s.rules.Holder(descriptors.Digest(sum)); holder != "" {
		return refuse(Conflict, field, fmt.Sprintf("the rule file has it already, for account %q", holder))
	}
	return nil
}

// findKey scans all keys, which takes milliseconds for a million and saves an index.
func (s scope) findKey(id string) (found keyRecord, err error) {
	start, err := hex.DecodeString(id)
	if err != nil || len(id) != len(digest{}.id()) {
		return found, errNoKey
	}
	matches := 0
	for r := range s.keys.all() {
		if bytes.HasPrefix(r.key[:], start) {
			found, matches = s.keyOf(r), matches+1
		}
	}
	for sum, account := range s.rules.Keys() {
		if bytes.HasPrefix(sum[:], start) && digest(sum) != found.Digest {
			found, matches = keyRecord{Digest: digest(sum), Account: account}, matches+1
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
func (r *Registry) Key(domain, id string) (Key, error) {
	return view(r, domain, func(s scope) (Key, error) {
		record, err := s.findKey(id)
		return record.public(), err
	})
}

// Keys lists an account's keys by id, revoked ones included.
func (r *Registry) Keys(domain, account string, q Query) (Page[Key], error) {
	account = cleanName(account)
	return view(r, domain, func(s scope) (Page[Key], error) {
		records := map[string]keyRecord{}
		for sum, holder := range s.rules.Keys() {
			if _, live := s.key(digest(sum)); holder == account && !live {
				records[sum.ID()] = keyRecord{Digest: digest(sum), Account: account}
			}
		}
		for record := range s.keysOf(account) {
			records[record.Digest.id()] = record
		}
		p := newPager(q)
		for id := range records {
			if p.finds(id) {
				p.offer(id)
			}
		}
		_, err := s.findAccount(account)
		return pageOf(p, func(id string) Key { return records[id].public() }), err
	})
}

// ChangeKey sets when a live key expires.
func (r *Registry) ChangeKey(ctx context.Context, domain, id string, edit KeyChange) (Key, error) {
	expires, err := parseTime("expires_at", edit.ExpiresAt.Value)
	if err != nil {
		return Key{}, err
	}
	if !edit.ExpiresAt.Given {
		return Key{}, refuse(Invalid, "expires_at", "give a time, or null for none")
	}
	return update(ctx, r, domain, func(c *change) (Key, error) {
		old, err := c.findKey(id)
		switch {
		case err != nil || old.Expires == expires:
			return old.public(), err
		case old.Stamp == 0:
			return Key{}, refuse(Conflict, "id", "the key is in the rule file, where it cannot expire; revoke it instead")
		case old.Revoked != 0:
			return Key{}, refuse(Conflict, "id", "the key is revoked")
		}
		next := old
		next.Expires = expires
		return c.putKey("key.update", old, next), nil
	})
}

// RevokeKey ends a key for good, even one that the rules list.
func (r *Registry) RevokeKey(ctx context.Context, domain, id string) (Key, error) {
	return update(ctx, r, domain, func(c *change) (Key, error) {
		old, err := c.findKey(id)
		if err != nil || old.Revoked != 0 {
			return old.public(), err
		}
		next := old
		next.Revoked = c.now()
		return c.putKey("key.revoke", old, next), nil
	})
}

func (c *change) putKey(action string, old, next keyRecord) Key {
	next.Stamp = c.stamp
	c.out.Keys = append(c.out.Keys, next)
	c.audit(action, next.Account, asJSON(old.public()), asJSON(next.public()))
	return next.public()
}
