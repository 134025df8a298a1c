package accounts

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// A record is one row of the database. The JSON of the types in this file is
// the format of a backup.

// Stamp is when a record was last written, in microseconds since the Unix epoch.
// It is 0 for a record that is not stored.
type Stamp int64

// Time returns the stamp as a time in UTC.
func (s Stamp) Time() time.Time { return time.UnixMicro(int64(s)).UTC() }

// Seconds is a time since the Unix epoch, or 0 for none.
type Seconds int64

// SecondsOf returns a time in whole seconds. Only the zero time gives 0.
func SecondsOf(t time.Time) Seconds {
	if t.IsZero() {
		return 0
	}
	return Seconds(max(1, t.Unix()))
}

// Time returns the time in UTC, or the zero time for none.
func (s Seconds) Time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0).UTC()
}

// Passed reports whether there is a time and it has come.
func (s Seconds) Passed(now Seconds) bool { return s != 0 && s <= now }

// Records are some records of one domain.
type Records struct {
	Domain   string          `json:"domain,omitempty"`
	Tiers    []TierRecord    `json:"tiers,omitempty"`
	Accounts []AccountRecord `json:"accounts,omitempty"`
	Keys     []KeyRecord     `json:"keys,omitempty"`
	Ranges   []RangeRecord   `json:"ranges,omitempty"`
	Grants   []GrantRecord   `json:"grants,omitempty"`
	// KeyUses are only in backups. They belong to no change, and are not counted as records.
	KeyUses []KeyUse      `json:"key_uses,omitempty"`
	Limits  []LimitRecord `json:"limit_overrides,omitempty"`
	// Tokens belong to no domain, so Domain is "" if there are any.
	Tokens []TokenRecord `json:"tokens,omitempty"`
}

// Count returns how many records there are.
func (r *Records) Count() int {
	return len(r.Tiers) + len(r.Accounts) + len(r.Keys) + len(r.Ranges) + len(r.Grants) + len(r.Limits) + len(r.Tokens)
}

// AccountRecord is an account. With no tier, it is one that was deleted.
type AccountRecord struct {
	ID      string  `json:"id"`
	Stamp   Stamp   `json:"stamp"`
	Created Seconds `json:"created,omitempty"`
	Contract
}

// Contract is what can be set on an account.
type Contract struct {
	Tier string `json:"tier,omitempty"`
	// Until and NextTier are a planned move to another tier.
	Until    Seconds `json:"until,omitempty"`
	NextTier string  `json:"next_tier,omitempty"`
	// BillingDay is 0 for the 1st.
	BillingDay uint8 `json:"billing_day,omitempty"`
	Suspended  bool  `json:"suspended,omitempty"`
	// Limits is the JSON of the account's own limits. They end with Tier.
	Limits string `json:"limits,omitempty"`
	// OverageCaps is the JSON of the account's caps, by the id of each scope. They stay when Tier changes.
	OverageCaps string `json:"scope_caps,omitempty"`
	// CapsByName is the JSON of the caps that format 2 stored. They are converted to OverageCaps, and have no other use.
	CapsByName string `json:"overage_caps,omitempty"`
	FormerPeriod
}

// at returns the contract as it is at a time: a planned move that is due is carried out.
func (c Contract) at(now Seconds) Contract {
	if c.Until.Passed(now) {
		c = c.afterMove()
	}
	return c
}

// afterMove returns the contract with its planned move carried out.
func (c Contract) afterMove() Contract {
	c.Limits = c.limitsOn(c.NextTier)
	c.Tier, c.Until, c.NextTier = c.NextTier, 0, ""
	return c
}

// limitsOn returns the own limits that the account keeps if it is put on a tier.
func (c Contract) limitsOn(tier string) string {
	if c.Limits == "" || descriptors.TierID(c.Tier) != descriptors.TierID(tier) {
		return ""
	}
	return c.Limits
}

// sameSettings reports whether two contracts agree in all that a caller can set.
func (c Contract) sameSettings(other Contract) bool {
	c.FormerPeriod = other.FormerPeriod
	if !c.hasOnlyCapsByName() {
		c.CapsByName = other.CapsByName
	}
	return c == other
}

// KeyRecord is an API key, known by its hash.
type KeyRecord struct {
	Digest  Digest  `json:"sha256"`
	Stamp   Stamp   `json:"stamp"`
	Account string  `json:"account"`
	Created Seconds `json:"created"`
	Expires Seconds `json:"expires,omitempty"`
	Revoked Seconds `json:"revoked,omitempty"`
	// FormerAccount is set, along with Revoked, once the key's account has been deleted.
	FormerAccount bool `json:"former_account,omitempty"`
	KeyTerms
}

// KeyTerms are what can be set on a key besides its expiry.
type KeyTerms struct {
	Name string `json:"name,omitempty"`
	// Limits is the JSON of the key's own limits, or "".
	Limits string `json:"limits,omitempty"`
	// Scopes is the JSON of the scopes that the key may use, sorted, or "" for all.
	Scopes string `json:"scopes,omitempty"`
}

// KeyUse is the minute in which a key last came with a request.
type KeyUse struct {
	KeyID string  `json:"key_id"`
	At    Seconds `json:"at"`
}

// Digest is a key's SHA-256. As text it is hex.
type Digest descriptors.Digest

func (d Digest) id() string { return descriptors.Digest(d).ID() }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(d)) {
		if _, err := hex.Decode(d[:], text); err == nil {
			return nil
		}
	}
	return errors.New("a SHA-256 is 64 hex digits")
}

// TierRecord is a tier's override, or a copy of the tier from the rules. With no
// limits it is an override that was reverted.
type TierRecord struct {
	Name     string `json:"name"`
	Stamp    Stamp  `json:"stamp"`
	Override bool   `json:"override,omitempty"`
	Limits   string `json:"limits,omitempty"`
	// Base is the file's limits when an override was made. Only what differs
	// from them is overridden. A record from format 1 has none.
	Base string `json:"base,omitempty"`
	// ByName is set for an override, unless it is from format 1 or 2 and has yet to be converted.
	ByName bool `json:"by_name,omitempty"`
}

func (t TierRecord) key() tierKey { return tierKey{descriptors.TierID(t.Name), t.Override} }

// RangeRecord is an address range. With no action, it is one that was removed at Expires.
type RangeRecord struct {
	CIDR    netip.Prefix       `json:"cidr"`
	Stamp   Stamp              `json:"stamp"`
	Action  descriptors.Action `json:"action,omitempty"`
	Expires Seconds            `json:"expires,omitempty"`
	Note    string             `json:"note,omitempty"`
}
