package metrics

// Requests counts requests by what became of them.
type Requests struct {
	Allowed uint64 `json:"allowed"`
	Refused uint64 `json:"refused"`
	// WouldRefuse went ahead only because of shadow mode, or a rule in it.
	WouldRefuse uint64 `json:"would_refuse"`
}

// Requests returns the counts since the start, in all domains.
func (d *decisions) Requests() (total Requests) {
	for _, domain := range d.domains.all() {
		total.Allowed += domain.requests[requestAllowed].Load()
		total.WouldRefuse += domain.requests[requestShadowRefused].Load()
		for i := requestCancelled + 1; i < len(requestResults); i++ {
			total.Refused += domain.requests[i].Load()
		}
	}
	return total
}

// Cause is a limit or a rule that said no, and how.
type Cause struct {
	Domain string `json:"domain"`
	Rule   string `json:"rule"`
	Tier   string `json:"tier,omitempty"`
	// Result is over_limit, or another reason for refusing.
	Result string `json:"result"`
	// Shadow is set if the request went ahead all the same.
	Shadow bool `json:"shadow,omitempty"`
}

// Refusals returns how often each limit or rule has said no since the start.
func (d *decisions) Refusals() map[Cause]uint64 {
	refusals := map[Cause]uint64{}
	add := func(cause Cause, count uint64) {
		if count > 0 {
			refusals[cause] = count
		}
	}
	for name, domain := range d.domains.all() {
		for labels, limit := range domain.limits.all() {
			for _, result := range [...]int{overLimit, shadowOverLimit} {
				add(Cause{name, labels.rule, labels.tier, limitResults[overLimit], result == shadowOverLimit}, limit.results[result].Load())
			}
		}
		for labels, count := range domain.outcomes.all() {
			if labels.outcome.Refuses() {
				add(Cause{name, labels.rule, labels.tier, string(labels.outcome), d.shadow.Load()}, count.Load())
			}
		}
	}
	return refusals
}
