package tracing

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"

	"github.com/tollgate-rls/tollgate/internal/engine"
)

const spanName = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"

// maxSpanEvents keeps a request of many limits from making a large span.
const maxSpanEvents = 32

// Observe is the [engine.Observer] that records a decision as a span. The span
// is made afterwards and dated back, so the engine has no tracing code. It
// holds names from the rules, never a value from the request.
func (t *Tracer) Observe(ctx context.Context, event engine.Event) {
	end := time.Now().Add(-event.Held)
	start := end.Add(-event.Took)
	parent := t.propagator.Extract(ctx, incomingMetadata{ctx})
	_, span := t.tracer.Start(parent, spanName, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(start))
	if !span.IsRecording() {
		return
	}
	defer span.End(trace.WithTimestamp(end))

	span.SetAttributes(
		attribute.String("tollgate.result", result(&event.Summary)),
		attribute.Bool("tollgate.refused", event.Refused()),
		attribute.Bool("tollgate.degraded", event.Degraded),
		attribute.Int("tollgate.descriptors", event.Descriptors),
	)
	setIfKnown := func(key, value string) {
		if value != "" {
			span.SetAttributes(attribute.String(key, value))
		}
	}
	setIfKnown("tollgate.domain", event.Domain)
	setIfKnown("tollgate.account", event.Account)
	setIfKnown("tollgate.tier", event.Tier)
	setIfKnown("tollgate.limit", event.RefusedBy)
	if event.Reason == engine.Unavailable {
		span.SetStatus(codes.Error, "the store did not answer")
	}

	checks := event.Checks
	for _, check := range checks[:min(len(checks), maxSpanEvents)] {
		span.AddEvent("limit", trace.WithTimestamp(end), trace.WithAttributes(
			attribute.String("tollgate.limit", check.Limit),
			attribute.Bool("tollgate.fits", check.Fits),
			attribute.Bool("tollgate.shadow", check.Shadow),
			attribute.Int64("tollgate.remaining", int64(check.Remaining)),
		))
	}
}

func result(request *engine.Summary) string {
	if request.Cancelled {
		return "cancelled"
	}
	return cmp.Or(string(request.Reason), "allowed")
}

// incomingMetadata lets a propagator read a call's gRPC metadata without copying it.
type incomingMetadata struct{ ctx context.Context }

func (in incomingMetadata) Get(key string) string {
	if values := metadata.ValueFromIncomingContext(in.ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (incomingMetadata) Set(_, _ string) {}
func (incomingMetadata) Keys() []string  { return nil }
