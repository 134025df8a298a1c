// Package accounts holds what changes while Tollgate runs: accounts, their
// keys, tier overrides, address ranges and the audit trail.
//
// All of it is records. Of two versions of a record the newer wins, and a
// removal is a version too, so copies merge in any order to the same result.
// Each replica merges a shared [journal.Journal] into memory; a journal that
// lacks something which a replica has is mended by writing that copy back.
package accounts

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"iter"
	"net/netip"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// The types below are the stored format: CBOR in the journal, JSON in a backup.

// stamp orders the versions of a record. It is a time in microseconds, pushed
// past every stamp that its writer had seen.
type stamp int64

func (s stamp) time() time.Time { return time.UnixMicro(int64(s)).UTC() }

// seconds is a time since the Unix epoch, or 0 for none.
type seconds int64

func secondsOf(t time.Time) seconds {
	if t.IsZero() {
		return 0
	}
	return seconds(max(1, t.Unix()))
}

func (s seconds) time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0).UTC()
}

func (s seconds) passed() bool { return s != 0 && int64(s) <= time.Now().Unix() }

// batch is some records of one domain, and one entry of the journal.
type batch struct {
	Domain   string          `cbor:"1,keyasint,omitempty" json:"domain,omitempty"`
	Tiers    []tierRecord    `cbor:"2,keyasint,omitempty" json:"tiers,omitempty"`
	Accounts []accountRecord `cbor:"3,keyasint,omitempty" json:"accounts,omitempty"`
	Keys     []keyRecord     `cbor:"4,keyasint,omitempty" json:"keys,omitempty"`
	Ranges   []rangeRecord   `cbor:"5,keyasint,omitempty" json:"ranges,omitempty"`
	// Forget drops the ranges that ended before it.
	Forget seconds `cbor:"6,keyasint,omitempty" json:"forget,omitempty"`
	// Events may be of any domain.
	Events []Event `cbor:"7,keyasint,omitempty" json:"events,omitempty"`
}

// batchSize bounds the records in an entry, and so the work of one Redis command.
const batchSize = 1000

func (b *batch) size() int {
	return len(b.Tiers) + len(b.Accounts) + len(b.Keys) + len(b.Ranges) + len(b.Events)
}

// parts splits a batch into entries. An account comes after its tier and before its keys.
func (b *batch) parts() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for rest, first := *b, true; first || rest.size() > 0; first = false {
			room := batchSize
			part := &batch{Domain: b.Domain, Forget: b.Forget}
			part.Tiers, part.Accounts = take(&rest.Tiers, &room), take(&rest.Accounts, &room)
			part.Keys, part.Ranges, part.Events = take(&rest.Keys, &room), take(&rest.Ranges, &room), take(&rest.Events, &room)
			if !yield(part) {
				return
			}
		}
	}
}

func take[T any](from *[]T, room *int) (taken []T) {
	count := min(len(*from), *room)
	taken, *from, *room = (*from)[:count], (*from)[count:], *room-count
	return taken
}

// accountRecord with no tier is an account that was deleted.
type accountRecord struct {
	ID      string  `cbor:"1,keyasint" json:"id"`
	Stamp   stamp   `cbor:"2,keyasint" json:"stamp"`
	Created seconds `cbor:"3,keyasint,omitempty" json:"created,omitempty"`
	contract
}

// contract is what can be set on an account.
type contract struct {
	Tier       string  `cbor:"4,keyasint,omitempty" json:"tier,omitempty"`
	Until      seconds `cbor:"5,keyasint,omitempty" json:"until,omitempty"`
	NextTier   string  `cbor:"6,keyasint,omitempty" json:"next_tier,omitempty"`
	BillingDay uint8   `cbor:"7,keyasint,omitempty" json:"billing_day,omitempty"`
	Suspended  bool    `cbor:"8,keyasint,omitempty" json:"suspended,omitempty"`
	// Limits is the JSON of a list of [spec.Limit]. They end with Tier.
	Limits string `cbor:"9,keyasint,omitempty" json:"limits,omitempty"`
	// FormerPeriodEnd is the end of the period that was running when the billing day was changed.
	FormerPeriodEnd seconds `cbor:"10,keyasint,omitempty" json:"former_period_end,omitempty"`
}

// current returns the contract as it is now: a change of tier that is due is
// carried out, and a former period that has ended is dropped.
func (c contract) current() contract {
	if c.Until.passed() {
		if !sameTier(c.Tier, c.NextTier) {
			c.Limits = ""
		}
		c.Tier, c.Until, c.NextTier = c.NextTier, 0, ""
	}
	if c.FormerPeriodEnd.passed() {
		c.FormerPeriodEnd = 0
	}
	return c
}

// sameSettings reports whether two contracts agree in all that a caller can set.
func (c contract) sameSettings(other contract) bool {
	c.FormerPeriodEnd = other.FormerPeriodEnd
	return c == other
}

func sameTier(a, b string) bool { return a == b || descriptors.TierID(a) == descriptors.TierID(b) }

type keyRecord struct {
	Digest  digest  `cbor:"1,keyasint" json:"sha256"`
	Stamp   stamp   `cbor:"2,keyasint" json:"stamp"`
	Account string  `cbor:"3,keyasint" json:"account"`
	Created seconds `cbor:"4,keyasint" json:"created"`
	Expires seconds `cbor:"5,keyasint,omitempty" json:"expires,omitempty"`
	Revoked seconds `cbor:"6,keyasint,omitempty" json:"revoked,omitempty"`
}

// beats puts a revocation above any other version, however new.
func (k *keyRecord) beats(other *keyRecord) bool {
	if (k.Revoked != 0) != (other.Revoked != 0) {
		return k.Revoked != 0
	}
	return k.Stamp > other.Stamp
}

type digest descriptors.Digest

func (d digest) id() string { return descriptors.Digest(d).ID() }

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(d)) {
		if _, err := hex.Decode(d[:], text); err == nil {
			return nil
		}
	}
	return errors.New("a SHA-256 is 64 hex digits")
}

// tierRecord is a tier's override, or a copy of the tier from the rules. With no
// limits it is an override that was reverted.
type tierRecord struct {
	Name     string `cbor:"1,keyasint" json:"name"`
	Stamp    stamp  `cbor:"2,keyasint" json:"stamp"`
	Override bool   `cbor:"3,keyasint,omitempty" json:"override,omitempty"`
	Limits   string `cbor:"4,keyasint,omitempty" json:"limits,omitempty"`
	// Base is the file's limits when an override was made. Only what differs
	// from them is overridden. A record in format 1 has none.
	Base string `cbor:"5,keyasint,omitempty" json:"base,omitempty"`
}

// rangeRecord with no action is a range that was removed, at Expires.
type rangeRecord struct {
	CIDR    netip.Prefix       `cbor:"1,keyasint" json:"cidr"`
	Stamp   stamp              `cbor:"2,keyasint" json:"stamp"`
	Action  descriptors.Action `cbor:"3,keyasint,omitempty" json:"action,omitempty"`
	Expires seconds            `cbor:"4,keyasint,omitempty" json:"expires,omitempty"`
	Note    string             `cbor:"5,keyasint,omitempty" json:"note,omitempty"`
}

// Event is one change in the audit trail.
type Event struct {
	// ID sorts by time.
	ID     string    `cbor:"1,keyasint" json:"id"`
	At     time.Time `cbor:"2,keyasint" json:"at"`
	Action string    `cbor:"3,keyasint" json:"action"`
	Domain string    `cbor:"4,keyasint,omitempty" json:"domain,omitempty"`
	// Subject is the account, tier, range or rule that was changed.
	Subject string          `cbor:"5,keyasint,omitempty" json:"subject,omitempty"`
	Before  json.RawMessage `cbor:"6,keyasint,omitempty" json:"before,omitempty"`
	After   json.RawMessage `cbor:"7,keyasint,omitempty" json:"after,omitempty"`
}
