package engine

import (
	"cmp"
	"net/netip"
	"slices"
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

// Decision is the engine's answer to one request.
type Decision struct {
	descriptors.Plan
	// IsChecked is set if the results of the plan's checks say what remains of each limit.
	// It is not if there are none, or if the store decided by its failure mode.
	IsChecked bool
	// Wait is, for a refusal, how long until the request would pass, or [ratelimit.Never].
	Wait time.Duration
	// Receipt is set if the request is admitted and may owe a report.
	Receipt string
	// Exhausted is set if a quota of a tier refused the request.
	Exhausted Exhausted
	// LimitOf says whose limit refused the request.
	LimitOf LimitOf
	// Room is set if a quota refused the request that is paid or has holds.
	Room *Room
	Summary

	buffers buffers
}

// buffers back the lists of a decision's event and uses, so that a decision that is used again allocates none.
type buffers struct {
	matches []Match
	checks  []Check
	quotas  []QuotaUse
}

// Summary is what became of a request as a whole. A decision and its event have the same one.
type Summary struct {
	// Time is when the request arrived, by the engine's clock.
	Time time.Time
	// Account and Tier are the request's, or "" where it has none.
	Account, Tier string
	// KeyID is the id of the account's API key that the request came with. A key that is
	// revoked or has expired has an id too, but the request then has no Account.
	KeyID string
	// Reason is "" if the request may go ahead.
	Reason Reason
	// RefusedBy names the limit or the rule that gave the Reason. It is "" if no one of them did.
	RefusedBy string
	// Client is the request's address. It is read only if there is a Reason, or a shadow limit had no room.
	Client netip.Prefix
	// Shadow is set in global shadow mode, where the request goes ahead whatever the Reason.
	Shadow bool
	// Degraded is set if the decision was made without the shared store.
	Degraded bool
	// Cancelled is set if the caller left while its answer was held, or before it got its
	// receipt or was billed. Its charges were given back.
	Cancelled bool
	// Took is the time that deciding took, and Held the time for which the answer was then held.
	Took, Held time.Duration
}

// Refused reports whether the caller is told to refuse the request.
func (s *Summary) Refused() bool { return s.Reason != "" && !s.Shadow }

// applyRefusalOfRules makes the plan's refusal, if it has one, the decision's.
// It replaces the store's answer, which then was only about costs already incurred.
func (d *Decision) applyRefusalOfRules() {
	switch d.Refusal {
	case "":
	case descriptors.Unavailable:
		d.Reason, d.Wait = Unavailable, outageWait
	default:
		d.Reason, d.Wait = Reason(d.Refusal), ratelimit.Never
	}
}

// explainRefusal names the rule that refused the request, or else the limit
// with the wait that the client is told. Of a quota it also notes what is left.
func (d *Decision) explainRefusal() {
	if d.Reason == "" {
		return
	}
	for i := range d.Matches {
		match := &d.Matches[i]
		if match.Outcome == d.Refusal {
			d.RefusedBy = match.Label()
			return
		}
		if d.Reason != OverLimit || match.Shadow() {
			continue
		}
		for i := range match.Checks {
			if check := &match.Checks[i]; check.Result.RetryAfter == d.Wait {
				d.RefusedBy, d.LimitOf, d.Exhausted, d.Room = check.Name(), limitOf(check), exhaustedBy(check), roomOf(check)
				return
			}
		}
	}
}

// findClient returns the account, key and tier of the first match that has an account.
// Failing that, it returns the first key and the first tier that any match has.
func (d *Decision) findClient() (account, keyID, tier string) {
	for i := range d.Matches {
		match := &d.Matches[i]
		if match.Account != "" {
			return match.Account, match.KeyID, match.Tier
		}
		keyID, tier = cmp.Or(keyID, match.KeyID), cmp.Or(tier, match.Tier)
	}
	return "", keyID, tier
}

// exceedsALimit reports whether any limit had no room, even a shadow one.
func (d *Decision) exceedsALimit() bool {
	return d.IsChecked && slices.ContainsFunc(d.Checks, func(c descriptors.Check) bool { return !c.Result.Fits() })
}

// delay returns how long the answer must be held: the longest delay that any
// enforced limit asks of an admitted request.
func (d *Decision) delay() time.Duration {
	if d.Reason != "" || d.Shadow {
		return 0
	}
	var longest time.Duration
	for _, check := range d.Checks {
		if check.Result.Charged && !check.Charge.Shadow {
			longest = max(longest, check.Result.Delay)
		}
	}
	return longest
}
