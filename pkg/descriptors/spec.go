package descriptors

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// ParseLimits reads one limit or a list of them, as YAML or JSON, exactly as a
// tier's are read. What a rule file is only warned of is an error here.
func ParseLimits(text []byte) ([]*Limit, error) {
	r := limitReader{reader: &reader{}, names: map[string]bool{}}
	var limits []*Limit
	if documents := r.documents(Source{Text: text}); len(documents) > 0 {
		limits = r.limits(documents[0], &inTierLimit)
	}
	var messages []string
	for _, problem := range r.problems.tidy() {
		messages = append(messages, problem.Message)
	}
	if len(messages) > 0 {
		return nil, errors.New(strings.Join(messages, "\n"))
	}
	return limits, nil
}

// CheckScopes returns an error unless a tier limits just the scopes that the rules use.
func (d *Domain) CheckScopes(tier *Tier) error {
	used := map[string]bool{}
	for _, scope := range d.Scopes {
		if used[scope] = true; len(tier.In(scope)) == 0 {
			return fmt.Errorf("there is no limit %s, which the rules use; add one, even if it is unlimited", inScope(scope))
		}
	}
	inFile := d.tiers[tier.id]
	for _, l := range tier.Limits {
		if !used[l.Scope] && !tier.Unlimited() && (inFile == nil || inFile.byScope[l.Scope] == nil) {
			return fmt.Errorf("there is a limit %s, which no rule uses", inScope(l.Scope))
		}
	}
	return nil
}

// Spec is a limit in the words of a rule file. [ParseLimits] reads its JSON back.
type Spec struct {
	Name      string `json:"name,omitempty"`
	Scope     string `json:"scope,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`

	Capacity   *uint64 `json:"capacity,omitempty"`
	RefillRate float64 `json:"refill_rate,omitempty"`
	LeakRate   float64 `json:"leak_rate,omitempty"`
	MaxDelay   string  `json:"max_delay,omitempty"`

	Algorithm       string  `json:"algorithm,omitempty"`
	RequestsPerUnit *uint64 `json:"requests_per_unit,omitempty"`
	Unit            string  `json:"unit,omitempty"`
	UnitMultiplier  uint32  `json:"unit_multiplier,omitempty"`

	Overdraft *bool    `json:"overdraft,omitempty"`
	Replaces  []string `json:"replaces,omitzero"`
}

// Specs writes out a tier's or an account's limits.
func Specs(limits []*Limit) []Spec {
	specs := make([]Spec, len(limits))
	for i, l := range limits {
		s := Spec{Name: l.Name, Scope: l.Scope, Unlimited: l.Unlimited, Replaces: l.Replaces}
		switch {
		case l.Unlimited:
		case l.Algorithm == ratelimit.TokenBucket:
			s.Capacity, s.RefillRate = new(l.Size), l.PerSecond
		case l.Algorithm == ratelimit.LeakyBucket:
			s.Capacity, s.LeakRate = new(l.Size), l.PerSecond
		default:
			s.RequestsPerUnit, s.Unit = new(l.Size), l.Window.Unit.String()
		}
		if l.Algorithm == ratelimit.SlidingWindow {
			s.Algorithm = l.Algorithm.String()
		}
		if l.Window.Count > 1 {
			s.UnitMultiplier = l.Window.Count
		}
		if l.MaxDelay > 0 {
			s.MaxDelay = l.MaxDelay.String()
		}
		if l.overdraftGiven {
			s.Overdraft = new(l.Overdraft == ratelimit.AlwaysOverdraw)
		}
		specs[i] = s
	}
	return specs
}
