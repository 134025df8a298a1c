package descriptors

import (
	"cmp"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Plan is what the rules make of a request.
type Plan struct {
	// Domain is nil if the request names none that is known.
	Domain *Domain
	// Matches has one item for each descriptor, in order.
	Matches []Match
	// Refusal, if set, refuses the request with no need to ask a store.
	Refusal Outcome
	// Charges go to the store. Limits has the source of each.
	Charges []ratelimit.Charge
	Limits  []*Limit
}

// Plan matches a request. It reads no usage and changes nothing.
func (r *Rules) Plan(request *Request) Plan { return r.PlanLive(request, nil) }

// PlanLive is [Rules.Plan] with live data on top of the rules.
func (r *Rules) PlanLive(request *Request, live Live) (plan Plan) {
	r.PlanInto(&plan, request, live)
	return plan
}

// PlanInto is [Rules.PlanLive] in the memory of an earlier plan, which it overwrites.
func (r *Rules) PlanInto(plan *Plan, request *Request, live Live) {
	*plan = Plan{
		Domain: r.domains[request.Domain], Charges: plan.Charges[:0], Limits: plan.Limits[:0],
		Matches: append(plan.Matches[:0], make([]Match, len(request.Descriptors))...),
	}
	if request.tooLarge() {
		plan.refuseAsTooLarge()
		return
	}
	v, exempt := plan.Domain.with(live), false
	for i := range plan.Matches {
		m := &plan.Matches[i]
		if plan.Domain == nil {
			m.Outcome = UnknownDomain
			continue
		}
		v.match(&request.Descriptors[i], m)
		v.applyRanges(request.Descriptors[i].Entries, m)
		exempt = exempt || m.Outcome == Exempt
		if m.Outcome == Denied || m.Outcome.Refuses() && plan.Refusal == "" {
			plan.Refusal = m.Outcome
		}
	}
	switch {
	case plan.Refusal != "":
	case exempt:
		for i := range plan.Matches {
			if m := &plan.Matches[i]; m.Outcome == Limited {
				m.Outcome = Exempt
			}
		}
	default:
		plan.charge(request)
	}
}

func (p *Plan) refuseAsTooLarge() {
	p.Refusal, p.Charges, p.Limits = TooLarge, nil, nil
	for i := range p.Matches {
		p.Matches[i] = Match{Outcome: TooLarge}
	}
}

func (p *Plan) charge(request *Request) {
	count := 0
	for i := range p.Matches {
		count += len(p.Matches[i].limits)
	}
	if count > ratelimit.MaxCharges {
		p.refuseAsTooLarge()
		return
	}
	p.Charges, p.Limits = slices.Grow(p.Charges, count), slices.Grow(p.Limits, count)
	replaced := p.replaced(make([]string, 0, 8))

	for i := range p.Matches {
		m, descriptor := &p.Matches[i], &request.Descriptors[i]
		if m.Outcome != Limited {
			continue
		}
		charge := ratelimit.Charge{Cost: uint64(cmp.Or(request.Cost, 1)), Shadow: m.Shadow()}
		if descriptor.HasCost {
			charge.Cost = descriptor.Cost
		}
		if descriptor.Refund {
			charge.Op = ratelimit.Refund
		} else if m.quota() {
			charge.Pool = uint16(i + 1)
		}

		m.From, m.Outcome = len(p.Charges), Replaced
		for _, l := range m.limits {
			if l.Unlimited {
				m.Outcome = Unlimited
			} else if !slices.Contains(replaced, l.Name) {
				m.aim(&charge, l)
				if descriptor.HasCost {
					charge.Overdraft = l.Overdraft
				}
				p.Charges, p.Limits = append(p.Charges, charge), append(p.Limits, l)
			}
		}
		if m.To = len(p.Charges); m.To > m.From {
			m.Outcome = Limited
		}
	}
}

// replaced appends the names of the limits that this request's others switch
// off. A replaced limit still replaces in turn, but every chain must start at
// one that stays in force: limits that only name each other all stay.
func (p *Plan) replaced(names []string) []string {
	replacers := make([]*Limit, 0, 8)
	for i := range p.Matches {
		// Neither a trial rule nor an invented key may lift a real limit.
		if m := &p.Matches[i]; !m.Shadow() && !m.defaulted {
			for _, l := range m.limits {
				if len(l.Replaces) > 0 && !slices.Contains(replacers, l) {
					replacers = append(replacers, l)
				}
			}
		}
	}
	for _, l := range replacers {
		if !slices.ContainsFunc(replacers, func(other *Limit) bool { return slices.Contains(other.Replaces, l.Name) }) {
			names = append(names, l.Replaces...)
		}
	}
	for next := 0; next < len(names); next++ {
		for i, l := range replacers {
			if l != nil && l.Name == names[next] {
				names, replacers[i] = append(names, l.Replaces...), nil
			}
		}
	}
	return names
}

// LimitName is what replies, logs and metrics call the limit of charge i of m.
func (p *Plan) LimitName(m *Match, i int) string { return cmp.Or(p.Limits[i].Name, m.Label()) }
