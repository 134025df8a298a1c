package metrics

// Requests counts requests by what became of them.
type Requests struct {
	Allowed     uint64 `json:"allowed"`
	Refused     uint64 `json:"refused"`
	WouldRefuse uint64 `json:"would_refuse" doc:"Let by only because of shadow mode, or a rule in it."`
}

// Requests returns the counts since the start, in all domains.
func (d *decisions) Requests() (total Requests) {
	for _, domain := range d.domains.all() {
		total.Allowed += domain.requests[requestAllowed].Load()
		total.WouldRefuse += domain.requests[requestShadowRefused].Load()
		for i := firstRefusal; i < len(requestResults); i++ {
			total.Refused += domain.requests[i].Load()
		}
	}
	return total
}

// Cause is a limit or a rule that refused requests, with its reason.
type Cause struct {
	Domain string `json:"domain"`
	Rule   string `json:"rule"`
	Tier   string `json:"tier,omitempty"`
	Result string `json:"result" doc:"over_limit, or another reason for refusing."`
	Shadow bool   `json:"shadow,omitempty" doc:"Set if the requests went ahead all the same."`
}

// Refusals returns how often each limit or rule has refused a request since the start.
func (d *decisions) Refusals() map[Cause]uint64 {
	refusals := map[Cause]uint64{}
	add := func(cause Cause, count uint64) {
		if count > 0 {
			refusals[cause] = count
		}
	}
	for name, domain := range d.domains.all() {
		for labels, limit := range domain.limits.all() {
			cause := Cause{Domain: name, Rule: labels.rule, Tier: labels.tier, Result: limitResults[overLimit]}
			add(cause, limit.results[overLimit].Load())
			cause.Shadow = true
			add(cause, limit.results[shadowOverLimit].Load())
		}
		for labels, count := range domain.outcomes.all() {
			if labels.outcome.Refuses() {
				cause := Cause{Domain: name, Rule: labels.rule, Tier: labels.tier, Result: string(labels.outcome), Shadow: d.shadow.Load()}
				add(cause, count.Load())
			}
		}
	}
	return refusals
}
