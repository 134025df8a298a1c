// Package descriptors turns rule text into an immutable tree, and a request's
// descriptors into charges.
//
// [Load] reads the rules. [Rules.Plan] matches a request against them, and its
// charges go to a [ratelimit.Store].
package descriptors

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Rules are the loaded rules of all domains. Nothing in them changes after
// [Load], so they are safe to share.
type Rules struct {
	// Version is a short hash of the rule text.
	Version string
	// Warnings are what loaded but is probably not what its author meant.
	Warnings Problems
	domains  map[string]*Domain
}

// Domain returns the domain of that name, or nil.
func (r *Rules) Domain(name string) *Domain { return r.domains[name] }

// DomainNames returns the names of all domains, sorted.
func (r *Rules) DomainNames() []string { return slices.Sorted(maps.Keys(r.domains)) }

// Domain is the rules for the requests that name it.
type Domain struct {
	Name string
	// Tiers are in the order written.
	Tiers []*Tier
	// Scopes are those that rules with a tier_from use; "" is for no scope.
	Scopes []string
	// Size is the number of rules at all depths.
	Size int
	Level

	tiers    map[string]*Tier // by folded name
	keys     map[Digest]string
	accounts map[string]*Tier
	// keyRules are those with tier_from: api_keys.
	keyRules []*Rule
	// keyEntries are the keys of those rules: the entries that hold an API key.
	keyEntries map[string]bool
	// secret holds the keys of all rules with a tier_from, whose values are never shown.
	secret map[string]bool
	// listsRules is set if some document has a list of descriptors, even an empty one.
	listsRules bool
}

// CheckCut returns an error if next has lost all of a domain's rules without
// saying so, as happens when a file is cut short.
func (r *Rules) CheckCut(next *Rules) error {
	for _, name := range r.DomainNames() {
		if after := next.domains[name]; r.domains[name].Size > 0 && after != nil && !after.listsRules {
			return fmt.Errorf("domain %q has no descriptors left; to lift all its limits, write descriptors: []", name)
		}
	}
	return nil
}

// Tier returns the tier of that name, in any letter case, or nil.
func (d *Domain) Tier(name string) *Tier {
	if tier := d.tiers[name]; tier != nil {
		return tier
	}
	return d.tiers[fold(name)]
}

// TierNames returns the tiers' names, in the order written.
func (d *Domain) TierNames() []string {
	names := make([]string, len(d.Tiers))
	for i, tier := range d.Tiers {
		names[i] = tier.Name
	}
	return names
}

// KeyCount returns how many API keys the rules list.
func (d *Domain) KeyCount() int { return len(d.keys) }

// TakesKeys reports whether any rule looks up an API key.
func (d *Domain) TakesKeys() bool { return len(d.keyRules) > 0 }

// Keys yields the API keys that the rules list, each with its account.
func (d *Domain) Keys() iter.Seq2[Digest, string] { return maps.All(d.keys) }

// Holder returns the account of a key that the rules list, or "".
func (d *Domain) Holder(key Digest) string { return d.keys[key] }

// Accounts yields the accounts that the rules list, each with its tier.
func (d *Domain) Accounts() iter.Seq2[string, *Tier] { return maps.All(d.accounts) }

// AccountTier returns the tier of an account that the rules list, or nil.
func (d *Domain) AccountTier(account string) *Tier { return d.accounts[account] }

// fold makes names that differ only in case or in how accents are encoded equal.
func fold(name string) string { return norm.NFC.String(strings.ToLower(name)) }

// Rule is one item of a descriptors list.
type Rule struct {
	Position Position
	// Label stands for the rule in replies, logs and metrics: its keys and a
	// short hash of its values, which may be secrets.
	Label string

	Key, Value string
	// Ranges is the number of address ranges in its cidr.
	Ranges int

	Action      Action
	Limits      []*Limit
	TierFrom    TierSource
	DefaultTier *Tier
	Scope       string

	Shadow, Quota, Shared         bool
	DetailedMetric, ValueToMetric bool
	Metadata                      *structpb.Struct
	// Level holds the rules for the next entry.
	Level

	ipv6Prefix int
	// pathID identifies the rule by the keys and values that lead to it.
	pathID string
}

// Action decides a request before any limit does.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Deny  Action = "deny"
)

// TierSource says where a rule learns a client's tier.
type TierSource string

// The sources of a tier.
const (
	// FromAPIKeys looks up the rule's entry as an API key.
	FromAPIKeys TierSource = "api_keys"
	// FromDescriptor reads the descriptor's entry named "tier".
	FromDescriptor TierSource = "descriptor"
)

const tierKey = "tier"

// Tier is a plan: the limits of every account that is on it.
type Tier struct {
	Position Position
	Name     string
	Limits   []*Limit

	id      string
	byScope map[string][]*Limit
	// otherScopes is set where an account has limits of its own on an unlimited tier.
	otherScopes []*Limit
}

// Unlimited reports whether the whole tier is, whatever the scope.
func (t *Tier) Unlimited() bool {
	return len(t.Limits) == 1 && t.Limits[0].Unlimited && t.Limits[0].Scope == ""
}

// In returns the limits that apply in a scope.
func (t *Tier) In(scope string) []*Limit {
	if t.Unlimited() {
		return t.Limits
	}
	if limits := t.byScope[scope]; limits != nil {
		return limits
	}
	return t.otherScopes
}

// Limit is a limit as a rule or a tier gives it.
type Limit struct {
	ratelimit.Limit
	Name      string
	Scope     string
	Unlimited bool
	// Overdraft applies to a descriptor's own cost.
	Overdraft ratelimit.Overdraft
	// Replaces names the limits that this one switches off in the same request.
	Replaces []string
	storage
	overdraftGiven bool
}

func (l *Limit) String() string {
	if l.Unlimited {
		return "unlimited"
	}
	return l.Limit.String()
}

// Digest is the SHA-256 of an API key, which is all that is kept of one.
type Digest [sha256.Size]byte

// DigestOf hashes a key. A leading "Bearer " is no part of it.
func DigestOf(key string) Digest {
	_, key = cutBearer(key)
	return sha256.Sum256(append(make([]byte, 0, 128), key...))
}

// ID is a short name for the key that gives nothing away.
func (d Digest) ID() string { return hex.EncodeToString(d[:8]) }
