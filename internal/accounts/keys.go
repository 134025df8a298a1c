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
	ID        string    `json:"id" doc:"The first 16 hex digits of the key's SHA-256."`
	Account   string    `json:"account"`
	Source    Source    `json:"source" enum:"live,rules"`
	Status    string    `json:"status" enum:"active,expired,revoked"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// IssuedKey is a new key. Secret is set if it was generated, and is kept nowhere.
type IssuedKey struct {
	Key
	Secret string `json:"key,omitempty" doc:"The key itself, only when it was just generated."`
}

// NewKey asks for a key to be generated, or else gives one or its SHA-256.
type NewKey struct {
	Key       *string `json:"key,omitempty" doc:"A key that was issued elsewhere, of at least 16 characters and not masked."`
	SHA256    *string `json:"sha256,omitempty" doc:"The hash of such a key, in its place."`
	ExpiresAt string  `json:"expires_at,omitempty" schema:"When"`
}

// KeyChange moves a key's expiry, or clears it.
type KeyChange struct {
	ExpiresAt Optional[string] `json:"expires_at,omitzero" schema:"When" required:"true"`
}

// The bounds of a key that was issued elsewhere.
const (
	MinKeyLength = 16
	MaxKeyBytes  = 4096
)

var errExpired = refuse(Invalid, "expires_at", "it has passed already")

var errNoKey = refuse(NotFound, "id", "no key has that id, which is the first 16 hex digits of the key's SHA-256")

// describe returns the key as it is at a time. A record with no stamp stands for a key in the rules.
func (k KeyRecord) describe(now Seconds) Key {
	key := Key{
		ID: k.Digest.id(), Account: k.Account, Source: Live, Status: "active",
		CreatedAt: k.Created.Time(), ExpiresAt: k.Expires.Time(), RevokedAt: k.Revoked.Time(),
	}
	switch {
	case k.Stamp == 0:
		key.Source = FromRules
	case k.Revoked != 0:
		key.Status = "revoked"
	case k.Expires.Passed(now):
		key.Status = "expired"
	}
	return key
}

// DigestOfKey returns the hash of a key that was issued elsewhere, unless the key is unfit for use.
func DigestOfKey(key string) (Digest, error) {
	key = strings.TrimSpace(key)
	bare := key
	if scheme, rest, found := strings.Cut(key, " "); found && strings.EqualFold(scheme, "bearer") {
		bare = strings.TrimSpace(rest)
	}
	if err := checkKey(bare); err != nil {
		return Digest{}, err
	}
	return Digest(descriptors.DigestOf(key)), nil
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

// ParseDigest reads a key's SHA-256 in hex. It refuses the hash of an empty key.
func ParseDigest(text string) (sum Digest, err error) {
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
		record.Stamp, record.Created = e.stamp, e.now
		e.out.Keys = append(e.out.Keys, record)
		e.audit("key.create", record.Account, nil, asJSON(record.describe(e.now)))
		return IssuedKey{record.describe(e.now), secret}, nil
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
			found = v.keyOf(r)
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
func (r *Registry) Key(domain, id string) (Key, error) {
	return read(r, domain, func(v view) (Key, error) {
		record, err := v.findKey(id)
		return record.describe(v.now), err
	})
}

// Keys lists an account's keys by id, revoked ones included.
func (r *Registry) Keys(domain, account string, q Query) (Page[Key], error) {
	account = CleanName(account)
	return read(r, domain, func(v view) (Page[Key], error) {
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
		for id := range records {
			if p.finds(id) {
				p.offer(id)
			}
		}
		_, err := v.findAccount(account)
		return pageOf(p, func(id string) Key { return records[id].describe(v.now) }), err
	})
}

// ChangeKey sets when a live key expires.
func (r *Registry) ChangeKey(ctx context.Context, domain, id string, given KeyChange) (Key, error) {
	expires, err := parseTime("expires_at", given.ExpiresAt.Value)
	if err != nil {
		return Key{}, err
	}
	if !given.ExpiresAt.Given {
		return Key{}, refuse(Invalid, "expires_at", "give a time, or null for none")
	}
	return update(ctx, r, domain, func(e *edit) (Key, error) {
		old, err := e.findKey(id)
		switch {
		case err != nil || old.Expires == expires:
			return old.describe(e.now), err
		case old.Stamp == 0:
			return Key{}, refuse(Conflict, "id", "the key is in the rule file, where it cannot expire; revoke it instead")
		case old.Revoked != 0:
			return Key{}, refuse(Conflict, "id", "the key is revoked")
		}
		next := old
		next.Expires = expires
		return e.putKey("key.update", old, next), nil
	})
}

// RevokeKey ends a key for good, even one that the rules list.
func (r *Registry) RevokeKey(ctx context.Context, domain, id string) (Key, error) {
	return update(ctx, r, domain, func(e *edit) (Key, error) {
		old, err := e.findKey(id)
		if err != nil || old.Revoked != 0 {
			return old.describe(e.now), err
		}
		next := old
		next.Revoked = e.now
		return e.putKey("key.revoke", old, next), nil
	})
}

// putKey adds a new version of a key to the change, with its audit entry.
func (e *edit) putKey(action string, old, next KeyRecord) Key {
	next.Stamp = e.stamp
	e.out.Keys = append(e.out.Keys, next)
	e.audit(action, next.Account, asJSON(old.describe(e.now)), asJSON(next.describe(e.now)))
	return next.describe(e.now)
}
