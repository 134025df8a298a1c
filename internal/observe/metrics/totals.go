package metrics

// Requests counts requests by what became of them.
type Requests struct {
	Allowed     uint64 `json:"allowed"`
	Refused     uint64 `json:"refused"`
	WouldRefuse uint64 `json:"would_refuse" doc:"Let by only because of shadow mode, or a rule in it."`
}

// Plus returns the sum of two counts.
func (r Requests) Plus(other Requests) Requests {
	return Requests{Allowed: r.Allowed + other.Allowed, Refused: r.Refused + other.Refused, WouldRefuse: r.WouldRefuse + other.WouldRefuse}
}

// Minus returns the requests since an earlier reading of the counts.
func (r Requests) Minus(earlier Requests) Requests {
	return Requests{Allowed: r.Allowed - earlier.Allowed, Refused: r.Refused - earlier.Refused, WouldRefuse: r.WouldRefuse - earlier.WouldRefuse}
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
