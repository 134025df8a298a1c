package rls

import (
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Reason is why a request is refused. Envoy's config turns some into statuses
// other than 429.
type Reason string

// The reasons that come from the store. The others are the refusing
// [descriptors.Outcome] values.
const (
	OverLimit   Reason = "over_limit"
	Unavailable Reason = "unavailable"
)

// Decision is all that became of one request.
type Decision struct {
	descriptors.Plan
	// Results has an item for each charge, unless the store was not asked or failed.
	Results []ratelimit.Result
	// Reason is "" if the request may go ahead.
	Reason Reason
	// Wait is, for a refusal, how long until it would pass, or [ratelimit.Never].
	Wait time.Duration
	// Shadow is set in global shadow mode, where the request goes ahead whatever the Reason.
	Shadow bool
	// Degraded is set if the decision was made without the shared store.
	Degraded bool
	// Cancelled is set if the caller left while its answer was held. Its charges were given back.
	Cancelled bool
	// Took is the time to decide, and Held the time for which the answer then waited for its turn.
	Took, Held time.Duration
}

// Refused reports whether Envoy is told to refuse the request.
func (d *Decision) Refused() bool { return d.Reason != "" && !d.Shadow }

// Customer returns the account and the tier of the request, where known.
func (d *Decision) Customer() (account, tier string) {
	for i := range d.Matches {
		if m := &d.Matches[i]; m.Account != "" {
			return m.Account, m.Tier
		} else if tier == "" {
			tier = m.Tier
		}
	}
	return "", tier
}

// Culprit names the limit or the rule that the Reason is owed to, if any.
func (d *Decision) Culprit() string {
	for i := range d.Matches {
		m := &d.Matches[i]
		if m.Outcome == d.Refusal {
			return m.Label()
		}
		for at := m.From; d.Reason == OverLimit && !m.Shadow() && at < m.To; at++ {
			if d.Results[at].RetryAfter == d.Wait {
				return d.LimitName(m, at)
			}
		}
	}
	return ""
}

// hold returns how long the answer must wait for the request's turn.
func (d *Decision) hold() (delay time.Duration) {
	if d.Reason != "" || d.Shadow {
		return 0
	}
	for i := range d.Results {
		if d.Results[i].Charged && !d.Charges[i].Shadow {
			delay = max(delay, d.Results[i].Delay)
		}
	}
	return delay
}
