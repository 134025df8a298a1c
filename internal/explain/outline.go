package explain

import (
	"cmp"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Rule describes one rule in an outline.
type Rule struct {
	Depth    int    `json:"depth" doc:"0 at the top. A rule belongs to the nearest shallower one before it."`
	Label    string `json:"label" doc:"What replies, logs and metrics call it."`
	Position string `json:"position"`
	Key      string `json:"key"`
	Match    string `json:"match" enum:"any,value,wildcard,ranges"`
	Value    string `json:"value,omitempty" doc:"Only if the rule shows it in metrics, since it may be a secret."`
	Ranges   int    `json:"ranges,omitempty"`

	Action      descriptors.Action     `json:"action,omitempty" enum:"allow,deny"`
	TierFrom    descriptors.TierSource `json:"tier_from,omitempty" enum:"api_keys,descriptor"`
	DefaultTier string                 `json:"default_tier,omitempty"`
	Scope       string                 `json:"scope,omitempty"`
	Shadow      bool                   `json:"shadow,omitempty"`
	Limits      []Limit                `json:"limits"`
}

// Outline lists a domain's rules in the order written, parents first.
func Outline(domain *descriptors.Domain) []Rule {
	return appendRules(make([]Rule, 0, domain.Size), domain, domain.Rules, 0)
}

func appendRules(outline []Rule, domain *descriptors.Domain, rules []*descriptors.Rule, depth int) []Rule {
	for _, rule := range rules {
		outline = append(outline, describeRule(domain, rule, depth))
		outline = appendRules(outline, domain, rule.Rules, depth+1)
	}
	return outline
}

func describeRule(domain *descriptors.Domain, rule *descriptors.Rule, depth int) Rule {
	described := Rule{
		Depth:    depth,
		Label:    rule.Label,
		Position: rule.Position.String(),
		Key:      rule.Key,
		Match:    matchKind(rule),
		Ranges:   rule.Ranges,
		Action:   rule.Action,
		TierFrom: rule.TierFrom,
		Scope:    rule.Scope,
		Shadow:   rule.Shadow,
		Limits:   make([]Limit, len(rule.Limits)),
	}
	inMetrics := rule.DetailedMetric || rule.ValueToMetric
	isSecret := rule.TierFrom != "" || domain.IsSecret(rule.Key)
	if inMetrics && !isSecret {
		described.Value = rule.Value
	}
	if rule.DefaultTier != nil {
		described.DefaultTier = rule.DefaultTier.Name
	}
	for i, l := range rule.Limits {
		described.Limits[i] = Limit{Name: cmp.Or(l.Name, rule.Label), Description: l.String()}
	}
	return described
}

func matchKind(rule *descriptors.Rule) string {
	switch {
	case rule.Ranges > 0:
		return "ranges"
	case rule.HasWildcard():
		return "wildcard"
	case rule.Value != "":
		return "value"
	}
	return "any"
}
