package rls

import (
	"encoding/json"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// problem is the body of a refusal (RFC 9457). It has no status member, because
// Envoy's config chooses the status.
type problem struct {
	Title     string           `json:"title"`
	Reason    engine.Reason    `json:"reason"`
	Limit     string           `json:"limit,omitempty"`
	Exhausted engine.Exhausted `json:"exhausted,omitempty"`
	*room
	RetryAfter uint64 `json:"retry_after,omitempty"`
}

// room is an [engine.Room].
type room struct {
	Remaining uint64 `json:"remaining"`
	Held      uint64 `json:"held,omitempty"`
	Debt      uint64 `json:"debt,omitempty"`
}

var titles = map[engine.Reason]string{
	engine.OverLimit:                          "Rate limit exceeded",
	engine.Unavailable:                        "Rate limits cannot be checked at the moment",
	engine.Reason(descriptors.Denied):         "Access denied",
	engine.Reason(descriptors.UnknownKey):     "Unknown API key",
	engine.Reason(descriptors.Suspended):      "Account suspended",
	engine.Reason(descriptors.ForbiddenScope): "The API key may not be used for this",
	engine.Reason(descriptors.UnknownTier):    "Unknown tier",
	engine.Reason(descriptors.TooLarge):       "Too many rate limit descriptors",
}

func titleOf(d *engine.Decision) string {
	switch {
	case d.IsRefusedForHolds():
		return "What is left is held by open requests"
	case d.Exhausted == engine.Credit:
		return "Credit used up"
	case d.Exhausted == engine.OverageCap:
		return "Overage cap reached"
	case d.Reason == engine.OverLimit && d.Wait == ratelimit.Never:
		return "The request costs more than the limit ever allows"
	}
	return titles[d.Reason]
}

func appendProblem(bytes []byte, d *engine.Decision) []byte {
	p := problem{Title: titleOf(d), Reason: d.Reason, Limit: d.RefusedBy, Exhausted: d.Exhausted, room: (*room)(d.Room)}
	if d.Wait != ratelimit.Never {
		p.RetryAfter = seconds(d.Wait)
	}
	body, _ := json.Marshal(p) // strings and numbers always marshal
	return append(append(bytes, body...), '\n')
}
