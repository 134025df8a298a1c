package activity

import (
	"cmp"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/observe/metrics"
)

// Period is what one replica did in ten seconds. Replicas exchange it as JSON, so
// its field names are a stored format.
type Period struct {
	// End is a Unix time.
	End int64 `json:"end"`
	// Seconds are those that had requests, oldest first.
	Seconds []Second `json:"seconds,omitempty"`
	// Accounts and Addresses count each refused request once. Rules counts it once for each limit that it was over.
	Accounts  []Count `json:"accounts,omitempty"`
	Addresses []Count `json:"addresses,omitempty"`
	Rules     []Count `json:"rules,omitempty"`
	// Inexact is set if there were too many different refusals to keep them all.
	Inexact bool `json:"inexact,omitempty"`
}

// Second is the requests of one second.
type Second struct {
	// End is a Unix time.
	End int64 `json:"end"`
	metrics.Requests
}

// Count is how often one refusal happened.
type Count struct {
	Refusal
	Count uint64 `json:"count"`
}

// appendSecond adds a second to a list, unless it had no requests.
func appendSecond(seconds []Second, end int64, requests metrics.Requests) []Second {
	if requests == (metrics.Requests{}) {
		return seconds
	}
	return append(seconds, Second{End: end, Requests: requests})
}

func (p Period) isEmpty() bool {
	return len(p.Seconds)+len(p.Accounts)+len(p.Addresses)+len(p.Rules) == 0
}

// Shifted returns the period as a clock that is some seconds ahead would date it.
func (p Period) Shifted(seconds int64) Period {
	if seconds == 0 {
		return p
	}
	p.End += seconds
	p.Seconds = slices.Clone(p.Seconds)
	for i := range p.Seconds {
		p.Seconds[i].End += seconds
	}
	return p
}

// Trimmed returns the period with only the highest counts of each list.
func (p Period) Trimmed(length int) Period {
	for _, list := range []*[]Count{&p.Accounts, &p.Addresses, &p.Rules} {
		if len(*list) <= length {
			continue
		}
		sorted := slices.Clone(*list)
		slices.SortStableFunc(sorted, func(a, b Count) int { return cmp.Compare(b.Count, a.Count) })
		*list, p.Inexact = sorted[:length], true
	}
	return p
}
