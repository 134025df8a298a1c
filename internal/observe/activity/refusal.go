package activity

import (
	"context"
	"net/netip"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Cause is a limit or a rule that refused requests, with its reason.
type Cause struct {
	Rule   string `json:"rule" doc:"The limit's name, or else the rule's label."`
	Result string `json:"result" doc:"over_limit, or another reason for refusing."`
	Tier   string `json:"tier,omitempty" doc:"The tier that the client was on."`
	Source Source `json:"source,omitempty" enum:"tier,account,key" doc:"Where the limit is set: on the tier, the account or its key. Absent for a rule."`
}

// Source is where a limit is set. It is "" for a rule.
type Source string

// The sources besides a rule.
const (
	FromTier    Source = "tier"
	FromAccount Source = "account"
	FromKey     Source = "key"
)

// Refusal is who was refused, and why. It holds only names from the rules and the
// accounts, and a parsed address, so never an API key.
type Refusal struct {
	Domain  string       `json:"domain"`
	Account string       `json:"account,omitempty"`
	Address netip.Prefix `json:"address,omitzero"`
	Cause
	// Shadow is set if the request went ahead all the same.
	Shadow bool `json:"shadow,omitempty"`
}

// Observe is the [engine.Observer] that counts a request that was refused, or
// would have been but for shadow mode. It allocates nothing.
func (r *Recorder) Observe(_ context.Context, event engine.Event) {
	cause, isRefusal := causeOf(&event)
	if !isRefusal {
		return
	}
	refusal := Refusal{Domain: event.Domain, Account: event.Account, Cause: cause, Shadow: !event.Refused()}

	r.talliesMu.Lock()
	defer r.talliesMu.Unlock()
	if event.Account != "" {
		r.accounts.add(refusal)
	}
	if event.Client.IsValid() {
		refusal.Address = event.Client
		r.addresses.add(refusal)
	}
	r.countRules(&event)
}

// causeOf returns the one cause that stands for a request: the one that its client
// was told of, or else the first shadow limit that had no room.
func causeOf(event *engine.Event) (cause Cause, isRefusal bool) {
	if event.Cancelled {
		return Cause{}, false
	}
	checks := event.Checks
	for i := range checks {
		check := &checks[i]
		// The check of a key's limit does not have that limit's name.
		isNamed := check.Limit == event.RefusedBy || check.OfKey
		gaveTheReason := event.Reason == engine.OverLimit && !check.Shadow && isNamed
		wouldGiveOne := event.Reason == "" && check.Shadow
		if !check.Fits && (gaveTheReason || wouldGiveOne) {
			return Cause{Rule: check.Limit, Result: string(engine.OverLimit), Tier: event.Tier, Source: sourceOf(check)}, true
		}
	}
	return Cause{Rule: event.RefusedBy, Result: string(event.Reason), Tier: event.Tier}, event.Reason != ""
}

// countRules counts each rule that refused the request, and each limit that had no room for it.
func (r *Recorder) countRules(event *engine.Event) {
	for _, match := range event.Matches {
		outcome := match.Outcome
		if match.StoreFailed {
			outcome = descriptors.Unavailable
		}
		if outcome.Refuses() {
			cause := Cause{Rule: match.Rule, Result: string(outcome), Tier: match.Tier}
			r.rules.add(Refusal{Domain: event.Domain, Cause: cause, Shadow: event.Shadow})
		}
	}

	checks := event.Checks
	for i := range checks {
		check := &checks[i]
		if check.Fits {
			continue
		}
		cause := Cause{Rule: check.Limit, Result: string(engine.OverLimit), Tier: check.Tier, Source: sourceOf(check)}
		refusal := Refusal{Domain: event.Domain, Cause: cause, Shadow: event.Shadow || check.Shadow}
		if cause.Source == FromAccount || cause.Source == FromKey {
			refusal.Account = event.Account
		}
		r.rules.add(refusal)
	}
}

func sourceOf(check *engine.Check) Source {
	switch {
	case check.OfKey:
		return FromKey
	case check.Own:
		return FromAccount
	case check.OfTier:
		return FromTier
	}
	return ""
}
