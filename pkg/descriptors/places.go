package descriptors

import "slices"

// place is a kind of map in a rule file, and the keys that it may have.
type place struct {
	name  string
	where string
	keys  []string
	// imported is set for the places that envoyproxy/ratelimit has too.
	imported bool
}

var (
	inDocument = place{
		name: "a rule file", where: `at the top of the file, beside "domain"`, imported: true,
		keys: []string{"domain", "descriptors", "tiers", "api_keys", "default_tier", "name"},
	}
	inRule = place{
		name: "a rule", where: `in a rule, beside "key"`, imported: true,
		keys: []string{
			"key", "value", "rate_limit", "descriptors", "cidr", "action", "ipv6_prefix", "tier_from", "default_tier",
			"scope", "shadow_mode", "quota_mode", "share_threshold", "detailed_metric", "value_to_metric", "metadata", "name",
		},
	}
	inLimit = place{
		name: "a limit", where: `under "rate_limit"`, imported: true,
		keys: []string{
			"capacity", "refill_rate", "leak_rate", "max_delay", "requests_per_unit", "unit", "unit_multiplier",
			"algorithm", "unlimited", "overdraft", "name", "replaces",
		},
	}
	inTierLimit = place{name: "a tier's limit", where: "in a tier's limit", keys: append([]string{"scope"}, inLimit.keys...)}
	inReplaces  = place{name: "an item of replaces", keys: []string{"name"}, imported: true}
	inAPIKey    = place{name: "an API key", where: `under "api_keys"`, keys: []string{"key", "sha256", "account", "tier"}}
)

// importedKeys are those of envoyproxy/ratelimit. It lets any of them be null,
// repeated or out of place, so real files have such slips and must still load.
var importedKeys = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "shadow_mode", "quota_mode", "detailed_metric",
	"value_to_metric", "share_threshold", "metadata", "unit", "requests_per_unit", "unlimited", "name", "replaces",
}

func (p *place) tolerates(key string) bool { return p.imported && slices.Contains(importedKeys, key) }

// homeOf says where a key that strayed into a place belongs, or "" if nowhere.
func homeOf(key string, strayedInto *place) string {
	for _, home := range []*place{&inRule, &inLimit, &inDocument, &inAPIKey} {
		if home != strayedInto && slices.Contains(home.keys, key) {
			return home.where
		}
	}
	return ""
}
