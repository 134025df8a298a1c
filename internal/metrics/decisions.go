package metrics

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// maxDetails bounds the label values that detailed_metric and value_to_metric
// can add. Later ones are counted together.
const (
	maxDetails   = 1000
	otherDetails = "other"
)

// requestResults are what can become of a request. All but the first three are
// refusals, and the last stands for any reason that is missing here.
var requestResults = [...]string{
	requestAllowed: "allowed", requestShadowRefused: "shadow_refused", requestCancelled: "cancelled",
	string(rls.OverLimit), string(descriptors.UnknownKey), string(descriptors.Denied), string(descriptors.Suspended),
	string(descriptors.UnknownTier), string(rls.Unavailable), string(descriptors.TooLarge), "other",
}

const (
	requestAllowed = iota
	requestShadowRefused
	requestCancelled
)

// limitResults are what can come of checking a limit.
var limitResults = [...]string{withinLimit: "within_limit", overLimit: "over_limit", shadowOverLimit: "shadow_over_limit"}

const (
	withinLimit = iota
	overLimit
	shadowOverLimit
)

// usedBounds are the buckets of the share used of a limit.
var usedBounds = [...]float64{.1, .25, .5, nearLimit, .9, .99}

const (
	// nearLimit is the share used above which an admitted request is near its limit.
	nearLimit = .8
	// usedUnit lets a sum of shares be kept as an integer.
	usedUnit = 1 << 20
)

// decisions counts in plain atomics, and makes series of them only for a
// scrape. Each limit then costs one look-up, however many series it has.
type decisions struct {
	domains  table[string, domainCounts]
	details  table[detailLabels, atomic.Uint64]
	degraded prometheus.Counter
	duration prometheus.Histogram
	// shadow is set once global shadow mode has let a refusal by.
	shadow atomic.Bool
}

type domainCounts struct {
	requests [len(requestResults)]atomic.Uint64
	limits   table[limitLabels, limitCounts]
	// outcomes count the descriptors that were decided without a limit.
	outcomes table[outcomeLabels, atomic.Uint64]
}

type limitLabels struct{ rule, tier string }

type outcomeLabels struct {
	limitLabels
	outcome descriptors.Outcome
}

type detailLabels struct{ domain, rule, detail, result string }

type limitCounts struct {
	results [len(limitResults)]atomic.Uint64
	near    atomic.Uint64
	used    [len(usedBounds) + 1]atomic.Uint64
	usedSum atomic.Uint64
}

// Observe counts one decision. It allocates only for a series not seen before.
func (d *decisions) Observe(_ context.Context, decided *rls.Decision) {
	var name string
	if decided.Domain != nil {
		name = decided.Domain.Name
	}
	domain, shadowed := d.domains.get(name), false
	for i := range decided.Matches {
		m := &decided.Matches[i]
		if outcome := outcomeOf(decided, m); outcome != descriptors.Limited {
			domain.outcomes.get(outcomeLabels{limitLabels{m.Label(), m.Tier}, outcome}).Add(1)
		}
		for at := m.From; at < m.To && decided.Results != nil; at++ {
			rule, result := decided.LimitName(m, at), limitResult(decided, m, at)
			domain.limits.get(limitLabels{rule, m.Tier}).count(result, &decided.Charges[at], &decided.Results[at])
			if m.Detail != "" {
				d.countDetail(detailLabels{name, rule, m.Detail, limitResults[result]})
			}
			shadowed = shadowed || result == shadowOverLimit && m.Shadow()
		}
	}
	domain.requests[requestResult(decided, shadowed)].Add(1)
	d.duration.Observe(decided.Took.Seconds())
	if decided.Degraded {
		d.degraded.Inc()
	}
	if decided.Shadow && decided.Reason != "" {
		d.shadow.Store(true)
	}
}

// outcomeOf lays a refusal for want of the store on the rules that needed it.
func outcomeOf(decided *rls.Decision, m *descriptors.Match) descriptors.Outcome {
	if m.Outcome == descriptors.Limited && decided.Reason == rls.Unavailable && decided.Refusal == "" && !m.Shadow() {
		return descriptors.Unavailable
	}
	return m.Outcome
}

func requestResult(decided *rls.Decision, shadowed bool) int {
	switch {
	case decided.Cancelled:
		return requestCancelled
	case decided.Refused():
		if listed := slices.Index(requestResults[:], string(decided.Reason)); listed >= 0 {
			return listed
		}
		return len(requestResults) - 1
	case decided.Reason != "" || shadowed:
		return requestShadowRefused
	}
	return requestAllowed
}

func limitResult(decided *rls.Decision, m *descriptors.Match, at int) int {
	switch {
	case decided.Results[at].Fits():
		return withinLimit
	case decided.Shadow || m.Shadow():
		return shadowOverLimit
	}
	return overLimit
}

func (c *limitCounts) count(result int, charge *ratelimit.Charge, outcome *ratelimit.Result) {
	c.results[result].Add(1)
	used := 1.0
	if size := charge.Limit.Size; outcome.Used < size {
		used = float64(outcome.Used) / float64(size)
	}
	bucket := 0
	for bucket < len(usedBounds) && used > usedBounds[bucket] {
		bucket++
	}
	c.used[bucket].Add(1)
	c.usedSum.Add(uint64(used * usedUnit))
	if used > nearLimit && result == withinLimit {
		c.near.Add(1)
	}
}

func (d *decisions) countDetail(labels detailLabels) {
	count := d.details.find(labels)
	if count == nil {
		if d.details.size() < maxDetails {
			labels.detail = strings.Clone(labels.detail) // or it could keep a whole request alive
		} else {
			labels.detail = otherDetails
		}
		count = d.details.get(labels)
	}
	count.Add(1)
}
