package descriptors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Explanation tells a person what the rules make of one descriptor. It repeats
// none of the descriptor's values.
type Explanation struct {
	Outcome Outcome `json:"outcome"`
	// Why is one sentence on the outcome.
	Why string `json:"why"`
	// Steps are the rules that the entries reached, from the top.
	Steps   []ExplainedStep  `json:"steps"`
	Rule    string           `json:"rule,omitempty"`
	Account string           `json:"account,omitempty"`
	Tier    string           `json:"tier,omitempty"`
	Limits  []ExplainedLimit `json:"limits"`
}

// ExplainedStep is one entry and the rule that it reached.
type ExplainedStep struct {
	Key string `json:"key"`
	// By is how it matched.
	By       string `json:"by"`
	Position string `json:"position"`
}

// ExplainedLimit is one limit of the rule that a descriptor reached.
type ExplainedLimit struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Replaced is set if another descriptor of the request switches it off.
	Replaced bool `json:"replaced,omitempty"`
}

// Explain describes the plan of a request, for each descriptor in order.
func (r *Rules) Explain(request *Request) []Explanation { return r.ExplainLive(request, nil) }

// ExplainLive is [Rules.Explain] with live data on top of the rules.
func (r *Rules) ExplainLive(request *Request, live Live) []Explanation {
	plan := r.PlanLive(request, live)
	replaced := plan.replaced()
	explanations := make([]Explanation, plan.Descriptors)
	for i := range explanations {
		m, entries := &plan.Matches[i], request.Descriptors[i].Entries
		e := Explanation{
			Outcome: m.Outcome, Rule: m.Label(), Account: m.Account, Tier: m.Tier,
			Steps: []ExplainedStep{}, Limits: []ExplainedLimit{},
		}
		switch m.Outcome {
		case UnknownDomain:
			e.Why = "No rules have this domain, so nothing is limited" + sentenceEnd(suggest.Hint(request.Domain, r.DomainNames()))
		case TooLarge:
			e.Why = fmt.Sprintf("Refused: a request may have %d descriptors of %d entries.", MaxDescriptors, MaxEntries)
		default:
			path := plan.Domain.walk(nil, entries, m.route)
			for depth, at := range path {
				e.Steps = append(e.Steps, ExplainedStep{entries[depth].Key, at.how(entries[depth]), at.rule.Position.String()})
			}
			e.Why = plan.why(m, path, entries)
		}
		for _, l := range m.limits {
			limit := ExplainedLimit{Name: l.Name, Description: l.String(), Replaced: !l.Unlimited && replaced.has(l.Name)}
			if limit.Name == "" {
				limit.Name = m.Label()
			}
			e.Limits = append(e.Limits, limit)
		}
		explanations[i] = e
	}
	for _, shadow := range plan.Matches[plan.Descriptors:] {
		explanations[shadow.Descriptor].Why += fmt.Sprintf(" The shadow rule at %s matches too, and only counts.", shadow.Rule.Position)
	}
	return explanations
}

func (h hop) how(e Entry) string {
	switch rule := h.rule; {
	case rule.Ranges > 0:
		return fmt.Sprintf("a /%d range", h.rangeBits)
	case rule.hasWildcard() && (Entry{rule.Key, rule.Value}) != e:
		return "wildcard"
	case rule.Value != "":
		return "exact value"
	}
	return "key alone"
}

var reasons = map[Outcome]string{
	NoLimit:     "The rule has no limit, so this descriptor is not limited.",
	Unlimited:   "The rule is unlimited.",
	Replaced:    "Another descriptor's limit replaces all of this one's.",
	Exempt:      "A rule with action: allow lifts the request's limits; one for an address leaves those of a tier.",
	Denied:      "Refused: the rule has action: deny.",
	UnknownKey:  "Refused: the API key is not known, and there is no default_tier.",
	UnknownTier: "Refused: the tier is not known, and there is no default_tier.",
	Suspended:   "Refused: the account is suspended.",
	Unavailable: "Refused: the live keys are not loaded yet.",
}

func (p *Plan) why(m *Match, path []hop, entries []Entry) string {
	switch {
	case m.Outcome == Unmatched:
		return p.Domain.whyUnmatched(path, entries)
	case m.Rule == &liveDeny:
		return "Refused: the address is in a live deny range."
	case m.Rule == &liveAllow:
		return "The address is in a live allow range, which lifts the request's limits outside tiers."
	case m.withdrawn:
		return "Refused: the API key is revoked or has expired."
	case m.Outcome != Limited:
		return reasons[m.Outcome]
	case p.Refusal != "":
		return "Another descriptor refuses the request before these limits are asked."
	case m.Overridden:
		return "The descriptor's own limit replaces the rule's."
	case m.Shadow():
		return "These limits are counted but never refuse: the rule is in shadow mode."
	case m.quota():
		return "These limits are one of the request's quota pools; any pool with room admits it."
	case m.defaulted && m.Account != "":
		return "The account's tier is missing, so it gets the limits of the default tier."
	case m.defaulted:
		return "The client is not known, so it gets the limits of the default tier."
	}
	return "These limits apply."
}

func (d *Domain) whyUnmatched(path []hop, entries []Entry) string {
	level := &d.Level
	if len(path) > 0 {
		level = &path[len(path)-1].rule.Level
	}
	var keys []string
	for _, rule := range level.Rules {
		keys = append(keys, rule.Key)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)

	if len(path) == len(entries) {
		return "The descriptor ends before it reaches a limit: it needs another entry" + sentenceEnd(suggest.Hint("", keys))
	}
	number, key := len(path)+1, entries[len(path)].Key
	switch {
	case len(keys) == 0 && len(path) > 0:
		return fmt.Sprintf("The rules end before entry %d (%q), and a longer descriptor does not get a shorter one's limit.", number, key)
	case slices.Contains(keys, key):
		return fmt.Sprintf("Entry %d (%q) has a value that no rule matches, and there is no rule for the key alone.", number, key)
	}
	return fmt.Sprintf("No rule has the key of entry %d (%q)%s", number, key, sentenceEnd(suggest.Hint(key, keys)))
}

func sentenceEnd(hint string) string {
	if strings.HasSuffix(hint, "?") {
		return hint
	}
	return hint + "."
}
