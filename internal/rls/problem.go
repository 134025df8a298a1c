package rls

import (
	"cmp"
	"encoding/json"

	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// problem is the body of a refusal (RFC 9457). It has no status member, because
// Envoy's config chooses the status.
type problem struct {
	Title      string           `json:"title"`
	Reason     engine.Reason    `json:"reason"`
	Limit      string           `json:"limit,omitempty"`
	Exhausted  engine.Exhausted `json:"exhausted,omitempty"`
	RetryAfter uint64           `json:"retry_after,omitempty"`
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

// exhaustedTitles are for the quotas that have more to give than their size.
var exhaustedTitles = map[engine.Exhausted]string{
	engine.Credit:     "Credit used up",
	engine.OverageCap: "Overage cap reached",
}

func appendProblem(bytes []byte, d *engine.Decision) []byte {
	p := problem{Title: titles[d.Reason], Reason: d.Reason, Limit: d.RefusedBy, Exhausted: d.Exhausted}
	switch {
	case d.Wait != ratelimit.Never:
		p.RetryAfter = seconds(d.Wait)
	case d.Reason == engine.OverLimit:
		p.Title = "The request costs more than the limit ever allows"
	}
	p.Title = cmp.Or(exhaustedTitles[d.Exhausted], p.Title)
	body, _ := json.Marshal(p) // strings and a number always marshal
	return append(append(bytes, body...), '\n')
}
