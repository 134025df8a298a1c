package engine

import "github.com/tollgate-rls/tollgate/pkg/descriptors"

// Event tells of one decision. Its two lists are valid until the decision is used again.
//
// Its strings are names from the rules and the accounts. None is a part of the
// request, so an event shows no API key and keeps no request in memory. The one
// text that is copied from a request is [Check.Detail].
type Event struct {
	Summary
	// Domain is "" if the request names a domain that no rules have.
	Domain string
	// Descriptors is how many the request has, without those that are reports.
	Descriptors int
	// ExpiredLeases is how many leases this request found to have ended with no report.
	// Each is in one event only, of a request or a report, on one replica.
	ExpiredLeases uint64

	// Matches has what each descriptor reached, in order, and then any shadow rule that a descriptor reached beside its tier.
	Matches []Match
	// Checks has the store's answer for each limit of those matches. It is empty if the rules refused the request or the store failed.
	Checks []Check
}

// Match is the rule that a descriptor reached.
type Match struct {
	// Rule is the rule's label, or "" if none was reached.
	Rule    string
	Tier    string
	Outcome descriptors.Outcome
	// StoreFailed is set if the request was refused because this rule's limits could not be checked.
	StoreFailed bool
}

// Check is the store's answer for one limit.
type Check struct {
	// Limit is the limit's name, or else its rule's label. For all limits that API keys have of their
	// own it is [descriptors.KeyLimitLabel], since there can be as many names as keys. So it is for budgets.
	Limit string
	Tier  string
	// Detail holds the values that the rule asks to see in metrics. It never has an API key.
	Detail string
	// Size is the limit's. Used and Remaining are as the request left them.
	Size, Used, Remaining uint64
	// Fits is set if the limit had room for the request.
	Fits bool
	// Shadow is set if the limit's rule only counts, and refuses nothing.
	Shadow bool
	// OfTier is set if the limit comes with the client's tier, and Own if the account's own then replaces the tier's.
	OfTier, Own bool
	// OfKey is set for a limit that the API key has of its own.
	OfKey bool
}

// Event returns the event that tells of the decision.
func (d *Decision) Event() Event {
	event := Event{Summary: d.Summary, Descriptors: d.Sent - d.Reports, Matches: d.buffers.matches[:0], Checks: d.buffers.checks[:0]}
	if d.NeedsReceipt {
		for _, check := range d.Checks {
			event.ExpiredLeases += uint64(check.Result.Expired)
		}
	}
	if d.Domain != nil {
		event.Domain = d.Domain.Name
	}

	refusedForStore := d.Reason == Unavailable && d.Refusal == ""
	for i := range d.Matches {
		match := &d.Matches[i]
		if !match.Outcome.IsCounted() {
			continue
		}
		enforcesLimits := match.Outcome == descriptors.Limited && !match.Shadow()
		event.Matches = append(event.Matches,
			Match{Rule: match.Label(), Tier: match.Tier, Outcome: match.Outcome, StoreFailed: refusedForStore && enforcesLimits})
		if d.IsChecked {
			event.Checks = appendChecks(event.Checks, match)
		}
	}
	d.buffers.matches, d.buffers.checks = event.Matches, event.Checks
	return event
}

func appendChecks(checks []Check, match *descriptors.Match) []Check {
	for i := range match.Checks {
		check := &match.Checks[i]
		checks = append(checks, Check{
			Limit:     labelOf(check),
			Tier:      match.Tier,
			Detail:    match.Detail,
			Size:      check.Size() + check.Charge.Kept,
			Used:      check.Result.Used,
			Remaining: check.Result.Remaining,
			Fits:      check.Result.Fits(),
			Shadow:    match.Shadow(),
			OfTier:    match.HasTierLimits(),
			Own:       check.Limit.Own,
			OfKey:     check.Limit.OfKey,
		})
	}
	return checks
}

// labelOf returns the [Check.Limit] of a check.
func labelOf(check *descriptors.Check) string {
	switch {
	case check.Limit.IsBudget:
		return descriptors.BudgetLabel
	case check.Limit.OfKey:
		return descriptors.KeyLimitLabel
	}
	return check.Name()
}
