package metrics

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// maxDetails bounds the label values that detailed_metric and value_to_metric
// can add. Later ones are counted together, as otherDetails.
const (
	maxDetails   = 1000
	otherDetails = "other"
)

// Indexes of requestResults.
const (
	requestAllowed = iota
	requestShadowRefused
	requestCancelled
	// firstRefusal and all after it are reasons for refusing.
	firstRefusal
)

// requestResults are the values of the result label of requests_total.
var requestResults = [...]string{
	requestAllowed:       "allowed",
	requestShadowRefused: "shadow_refused",
	requestCancelled:     "cancelled",
	string(engine.OverLimit),
	string(descriptors.UnknownKey),
	string(descriptors.Denied),
	string(descriptors.Suspended),
	string(descriptors.ForbiddenScope),
	string(descriptors.UnknownTier),
	string(descriptors.UnknownAccount),
	string(descriptors.NotInPlan),
	string(descriptors.UnknownModel),
	string(descriptors.BadPath),
	string(descriptors.Misconfigured),
	string(engine.Unavailable),
	string(descriptors.TooLarge),
	"other", // any reason that is missing above; it must stay last
}

// Indexes of limitResults.
const (
	withinLimit = iota
	overLimit
	shadowOverLimit
)

// limitResults are the values of the result label for the check of a limit.
var limitResults = [...]string{withinLimit: "within_limit", overLimit: "over_limit", shadowOverLimit: "shadow_over_limit"}

// usedBounds are the upper bounds of the histogram of the share used of a limit.
var usedBounds = [...]float64{.1, .25, .5, nearLimit, .9, .99}

const (
	// nearLimit is the share used above which an admitted request is near its limit.
	nearLimit = .8
	// usedUnit is a share of 1 in fixed point, which lets a sum of shares be an atomic integer.
	usedUnit = 1 << 20
)

// decisions counts the engine's events. It counts in plain atomics, and makes
// series of them only for a scrape. Each limit then costs one look-up, however
// many series it has.
type decisions struct {
	domains  countsByLabels[string, domainCounts]
	details  countsByLabels[detailLabels, atomic.Uint64]
	degraded prometheus.Counter
	duration prometheus.Histogram
	// expiredLeases is shared with the reports, since either can find a lease expired.
	expiredLeases *prometheus.CounterVec
}

// domainCounts are the counts of one domain.
type domainCounts struct {
	requests [len(requestResults)]atomic.Uint64
	limits   countsByLabels[limitLabels, limitCounts]
	// outcomes count the descriptors that were decided without a limit.
	outcomes countsByLabels[outcomeLabels, atomic.Uint64]
}

type limitLabels struct{ rule, tier string }

type outcomeLabels struct {
	limitLabels
	outcome descriptors.Outcome
}

type detailLabels struct{ domain, rule, detail, result string }

// limitCounts are the counts of the checks of one limit, on one tier.
type limitCounts struct {
	results [len(limitResults)]atomic.Uint64
	// near counts the checks that found room, but left more than nearLimit used.
	near atomic.Uint64
	// used counts the checks by the share that they left used, in the ranges
	// between usedBounds. usedSum adds up those shares, in usedUnit.
	used    [len(usedBounds) + 1]atomic.Uint64
	usedSum atomic.Uint64
}

// Observe is the [engine.Observer] that counts a decision. It allocates only
// for a series not seen before.
func (d *decisions) Observe(_ context.Context, event engine.Event) {
	domain := d.domains.get(event.Domain)
	for _, match := range event.Matches {
		outcome := match.Outcome
		if match.StoreFailed {
			outcome = descriptors.Unavailable
		}
		if outcome != descriptors.Limited {
			domain.outcomes.get(outcomeLabels{limitLabels{match.Rule, match.Tier}, outcome}).Add(1)
		}
	}

	overShadowRule := false
	checks := event.Checks
	for i := range checks {
		check := &checks[i]
		result := limitResult(check, event.Shadow)
		domain.limits.get(limitLabels{check.Limit, check.Tier}).count(check, result)
		if check.Detail != "" {
			d.countDetail(detailLabels{event.Domain, check.Limit, check.Detail, limitResults[result]})
		}
		if check.Shadow && !check.Fits {
			overShadowRule = true
		}
	}

	domain.requests[requestResult(&event.Summary, overShadowRule)].Add(1)
	d.duration.Observe(event.Took.Seconds())
	if event.ExpiredLeases > 0 {
		d.expiredLeases.WithLabelValues(event.Domain).Add(float64(event.ExpiredLeases))
	}
	if event.Degraded {
		d.degraded.Inc()
	}
}

// requestResult returns a request's index in requestResults.
func requestResult(request *engine.Summary, overShadowRule bool) int {
	switch {
	case request.Cancelled:
		return requestCancelled
	case request.Refused():
		if listed := slices.Index(requestResults[:], string(request.Reason)); listed >= 0 {
			return listed
		}
		return len(requestResults) - 1
	case request.Reason != "" || overShadowRule:
		return requestShadowRefused
	}
	return requestAllowed
}

// limitResult returns a check's index in limitResults.
func limitResult(check *engine.Check, globalShadow bool) int {
	switch {
	case check.Fits:
		return withinLimit
	case globalShadow || check.Shadow:
		return shadowOverLimit
	}
	return overLimit
}

func (c *limitCounts) count(check *engine.Check, result int) {
	c.results[result].Add(1)
	share := 1.0
	if check.Used < check.Size {
		share = float64(check.Used) / float64(check.Size)
	}
	bound := 0
	for bound < len(usedBounds) && share > usedBounds[bound] {
		bound++
	}
	c.used[bound].Add(1)
	c.usedSum.Add(uint64(share * usedUnit))
	if share > nearLimit && result == withinLimit {
		c.near.Add(1)
	}
}

func (d *decisions) countDetail(labels detailLabels) {
	count := d.details.find(labels)
	if count == nil {
		if d.details.size() >= maxDetails {
			labels.detail = otherDetails
		}
		count = d.details.get(labels)
	}
	count.Add(1)
}
