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
	// Matches has one item for each descriptor, in order. After those comes one
	// for each shadow rule that a descriptor reached beside its tier.
	Matches []Match
	// Descriptors is how many the request has.
	Descriptors int
	// Refusal, if set, refuses the request whatever a store says. Any charges
	// are then costs that were already incurred, and belong to no match.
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
		Matches:     append(plan.Matches[:0], make([]Match, len(request.Descriptors))...),
		Descriptors: len(request.Descriptors),
	}
	if request.tooLarge() {
		plan.refuseAsTooLarge()
		return
	}
	if plan.Domain == nil {
		for i := range plan.Matches {
			plan.Matches[i] = Match{Outcome: UnknownDomain, Descriptor: i}
		}
		return
	}
	v := plan.Domain.with(live)
	plan.match(&v, request)
	switch {
	case plan.Refusal == "":
		plan.charge(request, request.reportsCosts())
	case request.reportsCosts():
		plan.chargeIncurred(v, request)
	}
}

func (p *Plan) match(v *view, request *Request) {
	allows := allowsNothing
	for i := range request.Descriptors {
		m, descriptor := &p.Matches[i], &request.Descriptors[i]
		shadow := v.match(descriptor, m)
		if !v.afterTheFact {
			v.applyRanges(descriptor.Entries, m)
		}
		m.Descriptor, allows = i, max(allows, m.allows)
		if m.Outcome == Denied || m.Outcome.Refuses() && p.Refusal == "" {
			p.Refusal = m.Outcome
		}
		if shadow != nil {
			shadow.Descriptor = i
			p.Matches = append(p.Matches, *shadow)
		}
	}
	for i := range p.Matches {
		if m := &p.Matches[i]; p.Refusal == "" && m.Outcome == Limited && allows.lifts(m) {
			m.Outcome = Exempt
		}
	}
}

// chargeIncurred charges a refused report for what it would overdraw. Its request
// was admitted earlier, so the cost is owed whatever has become of the key since.
//
// A client with no account may never have been admitted, so it is charged only
// where a limit says overdraft: true. Otherwise invented keys and denied
// addresses could drain a window that others share.
func (p *Plan) chargeIncurred(v view, request *Request) {
	v.afterTheFact = true
	report := Plan{Matches: make([]Match, len(request.Descriptors))}
	report.match(&v, request)
	hasAccount := slices.ContainsFunc(report.Matches, func(m Match) bool { return m.Account != "" })
	report.charge(request, hasAccount)
	for i, c := range report.Charges {
		if c.Op == ratelimit.Spend && c.Overdraft == ratelimit.AlwaysOverdraw && c.HasCost() {
			p.Charges, p.Limits = append(p.Charges, c), append(p.Limits, report.Limits[i])
		}
	}
}

func (p *Plan) refuseAsTooLarge() {
	p.Refusal, p.Charges, p.Limits = TooLarge, nil, nil
	p.Matches = p.Matches[:p.Descriptors]
	for i := range p.Matches {
		p.Matches[i] = Match{Outcome: TooLarge, Descriptor: i}
	}
}

// charge makes the charges of all matches. isReport says that the request's costs were already incurred.
func (p *Plan) charge(request *Request, isReport bool) {
	count := 0
	for i := range p.Matches {
		count += len(p.Matches[i].limits)
	}
	if count > ratelimit.MaxCharges {
		p.refuseAsTooLarge()
		return
	}
	p.Charges, p.Limits = slices.Grow(p.Charges, count), slices.Grow(p.Limits, count)
	replaced := p.replaced()

	for i := range p.Matches {
		m, descriptor := &p.Matches[i], &request.Descriptors[p.Matches[i].Descriptor]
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

		m.From = len(p.Charges)
		outcome := Replaced
		for _, l := range m.limits {
			if l.Unlimited {
				outcome = Unlimited
			} else if !replaced.has(l.Name) {
				m.aim(&charge, l)
				if descriptor.HasCost {
					charge.Overdraft = l.overdraftIn(isReport)
				}
				p.add(m, charge, l)
			}
		}
		m.To = len(p.Charges)
		if m.To == m.From {
			m.Outcome = outcome
		}
	}
}

// overdraftIn returns how the limit overdraws for a descriptor's own cost. No
// blocked client's retry is a report, so a report is recorded in full.
func (l *Limit) overdraftIn(isReport bool) ratelimit.Overdraft {
	if isReport && l.Overdraft == ratelimit.OverdrawUnlessBlocked {
		return ratelimit.AlwaysOverdraw
	}
	return l.Overdraft
}

// add appends one of m's charges. Of windows that share a count, the first
// charges it for all, and overdraws it if any of them would.
func (p *Plan) add(m *Match, charge ratelimit.Charge, l *Limit) {
	for i := m.From; i < len(p.Charges) && !l.IsBucket(); i++ {
		first := &p.Charges[i]
		if first.Group != charge.Group {
			continue
		}
		if first.Overdraft == ratelimit.NoOverdraft || charge.Overdraft == ratelimit.AlwaysOverdraw {
			first.Overdraft = charge.Overdraft
		}
		charge.AlreadyCounted = true
		break
	}
	p.Charges, p.Limits = append(p.Charges, charge), append(p.Limits, l)
}

// LimitName is what replies, logs and metrics call the limit of charge i of m.
func (p *Plan) LimitName(m *Match, i int) string { return cmp.Or(p.Limits[i].Name, m.Label()) }
