package rls

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// status is what a reply says of one descriptor.
type status struct {
	overLimit bool
	// limit is the tightest of the descriptor's, or nil if none is shown.
	limit        *ratelimit.Limit
	name         string
	remaining    uint64
	resetSeconds uint64
	// wait is 0 unless the limit refused.
	wait time.Duration
}

// tighter orders limits by the longer wait, and then by the less remaining.
func (s *status) tighter(other *status) bool {
	if other.limit == nil || s.wait != other.wait {
		return other.limit == nil || s.wait > other.wait
	}
	return s.remaining < other.remaining
}

// Envoy puts a limit's name between quotes in a header, without escaping it.
var unquote = strings.NewReplacer(`"`, "'", `\`, "/")

func (d *Decision) status(m *descriptors.Match) (tightest status) {
	switch {
	case m.Outcome == descriptors.Unlimited:
		return status{remaining: math.MaxUint32}
	case d.Shadow:
		return status{}
	case m.Outcome.Refuses():
		return status{overLimit: true}
	case m.Shadow():
		return status{}
	case d.Results == nil:
		return status{overLimit: d.Reason == Unavailable && m.To > m.From}
	}
	for i := m.From; i < m.To; i++ {
		result := &d.Results[i]
		s := status{
			overLimit: !result.Fits(), limit: &d.Charges[i].Limit, name: d.Limits[i].Name,
			remaining: result.Remaining, resetSeconds: seconds(result.ResetAfter), wait: result.RetryAfter,
		}
		if s.overLimit && s.wait != ratelimit.Never {
			s.resetSeconds = seconds(s.wait)
		}
		if s.tighter(&tightest) {
			tightest = s
		}
	}
	tightest.name = unquote.Replace(tightest.name)
	return tightest
}

// seconds rounds up, so that a client that waits as told is not early.
func seconds(d time.Duration) uint64 { return uint64((d + time.Second - 1) / time.Second) }

// appendReply appends the decision as a RateLimitResponse.
func (d *Decision) appendReply(bytes []byte, limitHeaders *HeaderNames) []byte {
	e := encoder{bytes}
	e.code(responseCode, d.Refused())
	var tightest status
	var metadata *structpb.Struct
	for i := range d.Descriptors {
		m := &d.Matches[i]
		s := d.status(m)
		e.status(&s)
		// A spent pool does not speak for a request that another pool admitted.
		if s.limit != nil && s.overLimit == d.Refused() && s.tighter(&tightest) {
			tightest = s
		}
		if m.Outcome == descriptors.Limited && !m.Overridden && !s.overLimit {
			metadata = merged(metadata, m.Rule.Metadata)
		}
	}
	if limitHeaders != nil && tightest.limit != nil {
		e.header(limitHeaders.Limit, strconv.FormatUint(tightest.limit.Size, 10))
		e.header(limitHeaders.Remaining, strconv.FormatUint(tightest.remaining, 10))
		e.header(limitHeaders.Reset, strconv.FormatUint(tightest.resetSeconds, 10))
	}

	var culprit string
	if d.Reason != "" {
		culprit = d.Culprit()
	}
	if d.Refused() {
		if d.Wait != ratelimit.Never {
			e.header("retry-after", strconv.FormatUint(seconds(d.Wait), 10))
		}
		e.header("content-type", "application/problem+json")
		e.message(responseBody, func() { e.bytes = d.appendProblem(e.bytes, culprit) })
	}
	d.encodeMetadata(&e, culprit, metadata)
	return e.bytes
}

func (d *Decision) encodeMetadata(e *encoder, culprit string, ofRules *structpb.Struct) {
	account, tier := d.Customer()
	if d.Reason == "" && tier == "" && account == "" && !d.Degraded && ofRules == nil {
		return
	}
	e.message(responseMetadata, func() {
		if d.Shadow {
			e.textMember("shadow_reason", string(d.Reason))
			e.textMember("shadow_limit", culprit)
		} else {
			e.textMember("reason", string(d.Reason))
			e.textMember("limit", culprit)
		}
		e.textMember("account", account)
		e.textMember("tier", tier)
		e.flagMember("degraded", d.Degraded)
		e.structMember("metadata", ofRules)
	})
}

// merged returns first with what second adds, at any depth. It changes neither:
// both belong to the rules.
func merged(first, second *structpb.Struct) *structpb.Struct {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	both := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	maps.Copy(both.Fields, second.Fields)
	for name, value := range first.Fields {
		if inner := value.GetStructValue(); inner != nil {
			value = structpb.NewStructValue(merged(inner, second.Fields[name].GetStructValue()))
		}
		both.Fields[name] = value
	}
	return both
}
