package descriptors

import "cmp"

// OutlinedRule describes one rule for a person. Its value may be a secret, so
// it is given only where the rule shows it in metrics anyway.
type OutlinedRule struct {
	// Depth is 0 at the top. A rule belongs to the nearest shallower one before it.
	Depth    int    `json:"depth"`
	Label    string `json:"label"`
	Position string `json:"position"`
	Key      string `json:"key"`
	// Match is any, value, wildcard or ranges.
	Match  string `json:"match"`
	Value  string `json:"value,omitempty"`
	Ranges int    `json:"ranges,omitempty"`

	Action      Action           `json:"action,omitempty"`
	TierFrom    TierSource       `json:"tier_from,omitempty"`
	DefaultTier string           `json:"default_tier,omitempty"`
	Scope       string           `json:"scope,omitempty"`
	Shadow      bool             `json:"shadow,omitempty"`
	Limits      []ExplainedLimit `json:"limits"`
}

// Outline lists the domain's rules in the order written, parents first.
func (d *Domain) Outline() []OutlinedRule {
	return d.outline(make([]OutlinedRule, 0, d.Size), d.Rules, 0)
}

func (d *Domain) outline(to []OutlinedRule, rules []*Rule, depth int) []OutlinedRule {
	for _, rule := range rules {
		o := OutlinedRule{
			Depth: depth, Label: rule.Label, Position: rule.Position.String(), Key: rule.Key, Match: "any", Ranges: rule.Ranges,
			Action: rule.Action, TierFrom: rule.TierFrom, Scope: rule.Scope, Shadow: rule.Shadow, Limits: []ExplainedLimit{},
		}
		switch {
		case rule.Ranges > 0:
			o.Match = "ranges"
		case rule.hasWildcard():
			o.Match = "wildcard"
		case rule.Value != "":
			o.Match = "value"
		}
		if (rule.DetailedMetric || rule.ValueToMetric) && rule.TierFrom == "" && !d.secret[rule.Key] {
			o.Value = rule.Value
		}
		if rule.DefaultTier != nil {
			o.DefaultTier = rule.DefaultTier.Name
		}
		for _, l := range rule.Limits {
			o.Limits = append(o.Limits, ExplainedLimit{Name: cmp.Or(l.Name, rule.Label), Description: l.String()})
		}
		to = d.outline(append(to, o), rule.Rules, depth+1)
	}
	return to
}
