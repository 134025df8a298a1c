package descriptors

import (
	"cmp"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Meter is one limit of one client, for looking at its usage or setting it.
type Meter struct {
	// Name is the limit's, or else its rule's label.
	Name  string
	Limit *Limit
	// Charge costs nothing. It has no key if the limit is unlimited.
	Charge ratelimit.Charge
}

func (m *Match) meters() []Meter {
	meters := make([]Meter, len(m.limits))
	for i, l := range m.limits {
		meters[i] = Meter{Name: cmp.Or(l.Name, m.Label()), Limit: l, Charge: ratelimit.Charge{Shadow: m.Shadow()}}
		if !l.Unlimited {
			m.aim(&meters[i].Charge, l)
		}
	}
	return meters
}

// Meters returns what a descriptor of at most [MaxEntries] reaches, and its
// limits. Those of an address in a live range are included.
func (d *Domain) Meters(entries []Entry, live Live) (Match, []Meter) {
	var m Match
	v := d.with(live)
	if shadow := v.match(&Descriptor{Entries: entries}, &m); shadow != nil {
		return m, append(m.meters(), shadow.meters()...)
	}
	return m, m.meters()
}

// AccountMeters returns the limits that an account has from its tier, in all
// scopes and whether or not it is suspended.
func (d *Domain) AccountMeters(account string, live Live) (meters []Meter) {
	v := d.with(live)
	terms := v.live.Terms(account)
	if terms == nil && d.accounts[account] == nil {
		return nil
	}
	for _, rule := range d.keyRules {
		m := Match{Rule: rule}
		m.limits = v.admitAccount(&m, account, terms)
		m.owner = d.ownerOf(nil, nil, &m)
		for _, meter := range m.meters() {
			if !slices.ContainsFunc(meters, func(other Meter) bool { return other.Limit == meter.Limit && other.Charge == meter.Charge }) {
				meters = append(meters, meter)
			}
		}
	}
	return meters
}
