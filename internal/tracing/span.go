package tracing

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"

	"github.com/tollgate-rls/tollgate/internal/rls"
)

const spanName = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"

// maxEvents keeps a request of many limits from making a large span.
const maxEvents = 32

// Observe records a decision. The span is made afterwards and dated back, so
// the service has no tracing code. It holds names from the rules, never a
// value from the request.
func (t *Tracer) Observe(ctx context.Context, d *rls.Decision) {
	end := time.Now().Add(-d.Held)
	_, span := t.tracer.Start(t.propagator.Extract(ctx, incoming{ctx}), spanName,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(end.Add(-d.Took)))
	if !span.IsRecording() {
		return
	}
	defer span.End(trace.WithTimestamp(end))

	span.SetAttributes(
		attribute.String("tollgate.result", result(d)),
		attribute.Bool("tollgate.refused", d.Refused()),
		attribute.Bool("tollgate.degraded", d.Degraded),
		attribute.Int("tollgate.descriptors", d.Descriptors),
	)
	setKnown := func(key, value string) {
		if value != "" {
			span.SetAttributes(attribute.String(key, value))
		}
	}
	if d.Domain != nil {
		setKnown("tollgate.domain", d.Domain.Name)
	}
	account, tier := d.Customer()
	setKnown("tollgate.account", account)
	setKnown("tollgate.tier", tier)
	setKnown("tollgate.limit", d.Culprit())
	if d.Reason == rls.Unavailable {
		span.SetStatus(codes.Error, "the store did not answer")
	}

	for i := range d.Matches {
		m := &d.Matches[i]
		for at := m.From; at < min(m.To, len(d.Results), maxEvents); at++ {
			span.AddEvent("limit", trace.WithTimestamp(end), trace.WithAttributes(
				attribute.String("tollgate.limit", d.LimitName(m, at)),
				attribute.Bool("tollgate.fits", d.Results[at].Fits()),
				attribute.Bool("tollgate.shadow", m.Shadow()),
				attribute.Int64("tollgate.remaining", int64(d.Results[at].Remaining)),
			))
		}
	}
}

func result(d *rls.Decision) string {
	if d.Cancelled {
		return "cancelled"
	}
	return cmp.Or(string(d.Reason), "allowed")
}

// incoming reads a call's gRPC metadata without copying it.
type incoming struct{ ctx context.Context }

func (in incoming) Get(key string) string {
	if values := metadata.ValueFromIncomingContext(in.ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (incoming) Set(_, _ string) {}
func (incoming) Keys() []string  { return nil }
