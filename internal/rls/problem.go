package rls

import (
	"encoding/json"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// problem is the body of a refusal (RFC 9457). It has no status member, because
// Envoy's config chooses the status.
type problem struct {
	Title      string `json:"title"`
	Reason     Reason `json:"reason"`
	Limit      string `json:"limit,omitempty"`
	RetryAfter uint64 `json:"retry_after,omitempty"`
}

var titles = map[Reason]string{
	OverLimit:                       "Rate limit exceeded",
	Unavailable:                     "Rate limits cannot be checked at the moment",
	Reason(descriptors.Denied):      "Access denied",
	Reason(descriptors.UnknownKey):  "Unknown API key",
	Reason(descriptors.Suspended):   "Account suspended",
	Reason(descriptors.UnknownTier): "Unknown tier",
	Reason(descriptors.TooLarge):    "Too many rate limit descriptors",
}

func (d *Decision) appendProblem(bytes []byte, culprit string) []byte {
	p := problem{Title: titles[d.Reason], Reason: d.Reason, Limit: culprit}
	switch {
	case d.Wait != ratelimit.Never:
		p.RetryAfter = seconds(d.Wait)
	case d.Reason == OverLimit:
		p.Title = "The request costs more than the limit ever allows"
	}
	body, _ := json.Marshal(p) // strings and a number always marshal
	return append(append(bytes, body...), '\n')
}
