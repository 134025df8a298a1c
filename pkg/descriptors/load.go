package descriptors

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Source is rule text, as YAML or JSON, and the name that problems call it by.
type Source struct {
	Name string
	Text []byte
}

// Load compiles sources, in order. Several sources, and several documents in
// one, may add to the same domain. Any error is of type [Problems].
func Load(sources ...Source) (*Rules, error) {
	r := &reader{}
	builders := map[string]*domainBuilder{}
	version := sha256.New()
	allParsed := true
	for _, source := range sources {
		version.Write(source.Text)
		documents := r.documents(source)
		allParsed = allParsed && len(documents) > 0
		for _, document := range documents {
			before := r.errors
			fs := r.fields(document, &inDocument)
			var name string
			if f, ok := fs.get("domain"); ok {
				name = r.literal(f)
			}
			if name == "" && r.errors == before {
				r.fail(document, `a rule file needs a domain, the same as in Envoy's filter, such as "domain: api"`)
			}
			if builders[name] == nil {
				builders[name] = newDomainBuilder(r, name)
			}
			builders[name].add(fs)
		}
	}

	rules := &Rules{Version: hex.EncodeToString(version.Sum(nil)[:6]), domains: map[string]*Domain{}}
	for name, b := range builders {
		// What seems to be missing may be in the file that did not parse.
		if allParsed {
			b.link()
		}
		rules.domains[name] = b.domain
	}
	if r.errors > 0 {
		return nil, r.problems.tidy()
	}
	rules.Warnings = r.problems.tidy()
	return rules, nil
}

// domainBuilder gathers a domain from its documents. References between them
// wait for link, so that their order does not matter.
type domainBuilder struct {
	limitReader
	domain      *Domain
	defaultTier *reference
	uses        []tierUse
	apiKeys     []apiKey
}

// tierUse is a rule with a tier_from.
type tierUse struct {
	rule        *Rule
	defaultTier *reference
}

type apiKey struct {
	at      Position
	digest  Digest
	account string
	tier    reference
}

func newDomainBuilder(r *reader, name string) *domainBuilder {
	return &domainBuilder{
		limitReader: limitReader{reader: r, names: map[string]bool{}},
		domain: &Domain{
			Name: name, tiers: map[string]*Tier{}, keys: map[Digest]string{},
			accounts: map[string]*Tier{}, keyEntries: map[string]bool{}, secret: map[string]bool{},
		},
	}
}

func (b *domainBuilder) add(document fields) {
	for _, f := range document {
		switch f.name {
		case "descriptors":
			b.domain.listsRules = true
			b.rules(f, &b.domain.Level, ancestry{})
		case "tiers":
			for _, tier := range b.pairs(f.value, "tiers") {
				b.tier(tier)
			}
		case "api_keys":
			for _, item := range b.list(f) {
				b.apiKey(item)
			}
		case "default_tier":
			if b.defaultTier != nil {
				b.fail(f.key, "this domain has a default_tier at %s already", b.defaultTier.at)
			}
			b.defaultTier = &reference{b.name(f), b.at(f.value)}
		}
	}
}

func (b *domainBuilder) tier(f field) {
	name := b.name(field{name: "a tier's name", value: f.key})
	if other := b.domain.Tier(name); other != nil {
		if !f.merged {
			b.fail(f.key, "tier %q is also at %s; keep one", name, other.Position)
		}
		return
	}
	if name == "" {
		b.fail(f.key, "a tier needs a name")
	}
	tier := NewTier(name, b.limits(f.value, &inTierLimit))
	tier.Position = b.at(f.key)
	b.domain.Tiers, b.domain.tiers[fold(name)] = append(b.domain.Tiers, tier), tier
}

// NewTier makes a tier of limits from [ParseLimits].
func NewTier(name string, limits []*Limit) *Tier {
	tier := &Tier{Name: name, id: fold(name), Limits: grouped(limits), byScope: map[string][]*Limit{}}
	for _, l := range tier.Limits {
		tier.byScope[l.Scope] = append(tier.byScope[l.Scope], l)
	}
	return tier
}

func (b *domainBuilder) apiKey(n *yaml.Node) {
	before := b.errors
	fs := b.fields(n, &inAPIKey)
	key := apiKey{at: b.at(n)}
	for _, f := range fs {
		switch f.name {
		case "key":
			key.digest = DigestOf(b.literal(f))
		case "sha256":
			digest, err := hex.DecodeString(b.word(f))
			if copy(key.digest[:], digest); err != nil || len(digest) != len(key.digest) {
				b.fail(f.value, `sha256 must be 64 hex digits, as from: printf %%s "$KEY" | sha256sum`)
			}
		case "account":
			key.account = b.name(f)
		case "tier":
			key.tier = reference{b.name(f), b.at(f.value)}
		}
	}
	switch {
	case b.errors > before:
	case fs.has("key") == fs.has("sha256"):
		b.fail(n, "an API key needs either key or sha256")
	case key.digest == DigestOf(""):
		b.fail(n, "an API key cannot be empty")
	case !fs.has("tier"):
		b.fail(n, "an API key needs a tier")
	default:
		key.account = cmp.Or(key.account, "key-"+key.digest.ID())
		b.apiKeys = append(b.apiKeys, key)
	}
}

func (b *domainBuilder) link() {
	b.linkKeys()
	b.linkUses()
	b.linkRoutes()
	names := slices.Sorted(maps.Keys(b.names))
	for i, target := range b.replaces {
		if b.names[target.name] {
			continue
		}
		// Hints for all of very many would take time in their square.
		const mostHints = 100
		var hint string
		if i < mostHints {
			hint = suggest.Hint(target.name, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" }))
		}
		b.warnAt(target.at, "no limit is named %q, so nothing is replaced%s", target.name, hint)
	}
}

func (b *domainBuilder) findTier(ref *reference) *Tier {
	if ref == nil {
		return nil
	}
	tier := b.domain.Tier(ref.name)
	if tier == nil {
		b.failAt(ref.at, "unknown tier %q%s", ref.name, suggest.Hint(ref.name, b.domain.TierNames()))
	}
	return tier
}

func (b *domainBuilder) linkKeys() {
	d := b.domain
	keyAt, accountAt := map[Digest]Position{}, map[string]Position{}
	for _, key := range b.apiKeys {
		tier := d.Tier(key.tier.name)
		if tier == nil {
			b.failAt(key.tier.at, "unknown tier, not shown in case it is the key%s", suggest.Hint(key.tier.name, d.TierNames()))
		}
		if other, taken := keyAt[key.digest]; taken {
			b.failAt(key.at, "this API key is also at %s; keep one", other)
		} else if other := d.accounts[key.account]; other != nil && tier != nil && other != tier {
			b.failAt(key.tier.at, "account %q is on tier %q at %s; an account's keys share one tier and one usage",
				key.account, other.Name, accountAt[key.account])
		}
		keyAt[key.digest], accountAt[key.account] = key.at, key.at
		d.keys[key.digest], d.accounts[key.account] = key.account, tier
	}
}

func (b *domainBuilder) linkUses() {
	d := b.domain
	defaultTier := b.findTier(b.defaultTier)
	usedAt := map[string]Position{}
	for _, use := range b.uses {
		use.rule.DefaultTier = cmp.Or(b.findTier(use.defaultTier), defaultTier)
		if use.rule.TierFrom == FromAPIKeys {
			d.keyRules, d.keyEntries[use.rule.Key] = append(d.keyRules, use.rule), true
		}
		if len(d.Tiers) == 0 {
			b.failAt(use.rule.Position, `tier_from needs tiers, and domain %q has none`, d.Name)
		}
		if _, seen := usedAt[use.rule.Scope]; !seen {
			usedAt[use.rule.Scope], d.Scopes = use.rule.Position, append(d.Scopes, use.rule.Scope)
		}
	}
	for _, tier := range d.Tiers {
		for _, scope := range d.Scopes {
			if len(tier.In(scope)) == 0 && len(tier.Limits) > 0 {
				b.failAt(tier.Position, "tier %q has no limit %s, which the rule at %s uses; add one, even if it is unlimited",
					tier.Name, inScope(scope), usedAt[scope])
			}
		}
		for scope := range tier.byScope {
			if _, used := usedAt[scope]; !used && !tier.Unlimited() {
				b.warnAt(tier.Position, "tier %q has a limit %s, which no rule with a tier_from uses", tier.Name, inScope(scope))
			}
		}
	}
}

func (b *domainBuilder) linkRoutes() {
	if d := b.domain; len(b.uses) > 0 {
		d.dropBearers(&d.Level)
		d.markRoute(towardsKeys, func(rule *Rule) bool { return rule.TierFrom == FromAPIKeys })
		d.markRoute(towardsTiers, func(rule *Rule) bool { return rule.TierFrom != "" && !rule.Shadow })
	}
}

func inScope(scope string) string {
	if scope == "" {
		return "without a scope"
	}
	return `with scope "` + scope + `"`
}
