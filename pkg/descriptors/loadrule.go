package descriptors

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ancestry is what a rule needs to know of those above it.
type ancestry struct {
	depth int
	keys  string
	// values identifies the path, if any rule on it has a value or a cidr.
	values  [sha256.Size]byte
	valued  bool
	hasTier bool
	// tierFrom is where a rule above has a tier_from.
	tierFrom *Position
}

func (a ancestry) below(rule *Rule, value string) ancestry {
	if a.depth++; a.depth > 1 {
		a.keys += "."
	}
	a.keys += rule.Key
	a.values = sha256.Sum256(append(make(identity, 0, 256), a.values[:]...).with(keyPiece, rule.Key).with(valuePiece, value))
	a.valued = a.valued || value != ""
	a.hasTier = a.hasTier || rule.Key == tierKey
	if rule.TierFrom != "" {
		a.tierFrom = &rule.Position
	}
	return a
}

func (a ancestry) label() string {
	if a.valued {
		return a.keys + "#" + hex.EncodeToString(a.values[:4])
	}
	return a.keys
}

func (b *domainBuilder) rules(list field, level *Level, above ancestry) {
	if above.depth == MaxEntries && len(list.value.Content) > 0 {
		b.fail(list.key, "rules can be nested at most %d deep", MaxEntries)
		return
	}
	for _, item := range b.list(list) {
		b.rule(item, level, above)
	}
}

func (b *domainBuilder) rule(n *yaml.Node, level *Level, above ancestry) {
	before := b.errors
	fs := b.fields(n, &inRule)
	complete := b.errors == before
	rule := &Rule{Position: b.at(n)}
	for _, f := range fs {
		b.ruleField(rule, f)
	}
	if rule.Key == "" && complete {
		b.fail(n, "a rule needs a key: the name of the descriptor entry that it matches")
	}
	b.checkCombination(rule, fs)
	// An unset variable in a template must not allow or deny everyone.
	if rule.Action != "" && rule.Value == "" && mentions(n, "value") {
		b.fail(n, "the value is empty, so this rule would %s every value; leave value out if you mean that", rule.Action)
	}
	if rule.TierFrom != "" {
		b.tiered(rule, fs, above)
	}

	value := rule.Value
	if cidr, ok := fs.get("cidr"); ok {
		value = b.ranges(rule, cidr, level)
	} else if other := level.add(rule); other != nil && rule.Key != "" && complete {
		b.fail(n, "the rule at %s has the same key and value; merge the two", other.Position)
	}
	if rule.ipv6Prefix == 0 && (fs.has("cidr") || rule.Key == AddressKey && (rule.Value == "" || rule.hasWildcard())) {
		rule.ipv6Prefix = defaultIPv6Prefix
	}
	here := above.below(rule, value)
	rule.Label, rule.pathID = here.label(), string(here.values[:])
	if f, ok := fs.get("name"); ok && rule.Action != "" {
		rule.Label = b.name(f)
	} else if ok {
		b.warn(f.key, "name does nothing here; it belongs %s", inLimit.where)
	}
	level.Rules = append(level.Rules, rule)
	b.domain.Size++
	if children, ok := fs.get("descriptors"); ok {
		b.rules(children, &rule.Level, here)
	}
}

// mentions reports whether a map has a key of its own, even one with no value.
func mentions(n *yaml.Node, key string) bool {
	for i := 0; i < len(n.Content); i += 2 {
		if strings.EqualFold(n.Content[i].Value, key) {
			return true
		}
	}
	return false
}

func (b *domainBuilder) ruleField(rule *Rule, f field) {
	switch f.name {
	case "key":
		rule.Key = b.literal(f)
	case "value":
		rule.Value = b.literal(f)
	case "rate_limit":
		rule.Limits = b.limits(f.value, &inLimit)
	case "action":
		rule.Action = []Action{Deny, Allow, Deny}[1+b.choice(f, string(Allow), string(Deny))]
	case "tier_from":
		sources := []TierSource{FromAPIKeys, FromAPIKeys, FromDescriptor}
		rule.TierFrom = sources[1+b.choice(f, string(FromAPIKeys), string(FromDescriptor))]
	case "scope":
		rule.Scope = fold(b.name(f))
	case "ipv6_prefix":
		rule.ipv6Prefix = int(b.count(f, 1, 128))
	case "shadow_mode":
		rule.Shadow = b.flag(f)
	case "quota_mode":
		rule.Quota = b.flag(f)
	case "share_threshold":
		rule.Shared = b.flag(f)
	case "detailed_metric":
		rule.DetailedMetric = b.flag(f)
	case "value_to_metric":
		rule.ValueToMetric = b.flag(f)
	case "metadata":
		rule.Metadata = b.object(f.value)
	}
}

// checkCombination reports the keys of a rule that contradict the others.
func (b *domainBuilder) checkCombination(rule *Rule, fs fields) {
	for _, f := range fs {
		switch name := f.name; {
		case rule.Action != "" && (name == "rate_limit" || name == "tier_from" || name == "shadow_mode" && rule.Shadow ||
			name == "descriptors" && len(f.value.Content) > 0):
			b.fail(f.key, "a rule with an action decides at once, so it cannot have %s", name)
		case name == "rate_limit" && rule.TierFrom != "":
			b.fail(f.key, "a rule with tier_from takes its limits from the tier; move this one into the tiers")
		case (name == "scope" || name == "default_tier") && rule.TierFrom == "":
			b.fail(f.key, "%s needs a tier_from in the same rule", name)
		case name == "cidr" && rule.Value != "":
			b.fail(f.key, "a rule matches by value or by cidr, not both")
		case name == "share_threshold" && rule.Shared && !rule.hasWildcard() && !fs.has("cidr"):
			b.fail(f.key, "share_threshold needs a * in the key or value, or a cidr")
		case name == "value" && rule.Key == AddressKey && strings.Contains(rule.Value, "/"):
			b.warn(f.key, "a value matches one address; for a range, write cidr in place of value")
		case name == "value" && rule.Key == AddressKey && rule.Action != "" && rule.Value != "" && !rule.hasWildcard():
			if _, ok := ParseRange(rule.Value); !ok {
				b.warn(f.value, "this is no address, so the rule matches no client")
			}
		case name == "cidr" && f.value.Kind == yaml.SequenceNode && len(f.value.Content) == 0:
			b.warn(f.key, "cidr is empty, so the rule matches no client")
		}
	}
}

func (b *domainBuilder) tiered(rule *Rule, fs fields, above ancestry) {
	f, _ := fs.get("tier_from")
	switch {
	case above.tierFrom != nil:
		b.fail(f.key, "the rule above, at %s, has a tier_from already", above.tierFrom)
	case rule.TierFrom == FromDescriptor && !above.hasTier && rule.Key != tierKey:
		b.fail(f.value, `tier_from: descriptor reads the entry named "tier"; nest this rule under one with key: tier`)
	}
	if rule.Key != tierKey {
		b.domain.secret[rule.Key] = true
	}
	use := tierUse{rule: rule}
	if f, ok := fs.get("default_tier"); ok {
		use.defaultTier = &reference{b.name(f), b.at(f.value)}
	}
	b.uses = append(b.uses, use)
}

// ranges files a rule under its ranges, and returns the first, which no sibling shares.
func (b *domainBuilder) ranges(rule *Rule, cidr field, level *Level) (first string) {
	for _, item := range oneOrMany(cidr.value) {
		text := b.word(field{name: "a range", value: item})
		prefix, ok := ParseRange(text)
		if !ok {
			b.fail(item, "%q is not an address or a range such as 203.0.113.0/24", text)
			continue
		}
		if prefix != prefix.Masked() {
			b.warn(item, "%s has bits set past its length, so it means %s", text, prefix.Masked())
		}
		if other := level.addRange(rule, prefix.Masked()); other != nil {
			b.fail(item, "%s is also in the rule at %s; keep it in one", prefix.Masked(), other.Position)
		}
		if rule.Ranges++; first == "" {
			first = prefix.Masked().String()
		}
	}
	return first
}
