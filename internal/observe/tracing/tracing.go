// Package tracing reports decisions as OpenTelemetry spans, inside Envoy's traces.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Options say where spans go.
type Options struct {
	// Endpoint is the collector's URL.
	Endpoint string
	// Protocol is "grpc" or "http".
	Protocol string
	// SampleRate is the share to trace of the calls whose caller has not already chosen.
	SampleRate  float64
	ServiceName string
	// These say which of the two the user chose. OpenTelemetry's own variables beat one that is only a default.
	SampleRateGiven, ServiceNameGiven bool
}

// Tracer makes a span of each sampled decision, and sends them in the background.
type Tracer struct {
	provider   *sdktrace.TracerProvider
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
}

// New returns a tracer. It does not wait for the collector, and neither does any call.
func New(ctx context.Context, options Options, log *slog.Logger) (*Tracer, error) {
	exporter, err := newExporter(ctx, options)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(&errorLog{log: log})
	parts := []sdktrace.TracerProviderOption{sdktrace.WithBatcher(exporter), sdktrace.WithResource(newResource(ctx, options))}
	// With no sampler of ours, the SDK takes the one that the variable names.
	if options.SampleRateGiven || os.Getenv("OTEL_TRACES_SAMPLER") == "" {
		parts = append(parts, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(options.SampleRate))))
	}
	provider := sdktrace.NewTracerProvider(parts...)
	return &Tracer{
		provider: provider, tracer: provider.Tracer("tollgate"),
		// Envoy's Zipkin tracer sends B3 headers. If a call also has W3C's, those win.
		propagator: propagation.NewCompositeTextMapPropagator(b3.New(), propagation.TraceContext{}),
	}, nil
}

// newResource describes this service. Of two names, the later one wins.
func newResource(ctx context.Context, options Options) *resource.Resource {
	name := resource.WithAttributes(attribute.String("service.name", options.ServiceName))
	parts := []resource.Option{resource.WithHost(), name, resource.WithFromEnv()}
	if options.ServiceNameGiven {
		parts = append(parts, name)
	}
	service, err := resource.New(ctx, parts...)
	if err != nil {
		otel.Handle(err) // a malformed OTEL_RESOURCE_ATTRIBUTES still leaves the rest
	}
	return service
}

func newExporter(ctx context.Context, options Options) (sdktrace.SpanExporter, error) {
	endpoint, err := url.Parse(options.Endpoint)
	hasHost := err == nil && endpoint.Hostname() != ""
	isHTTP := hasHost && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	switch {
	case !isHTTP:
		return nil, errors.New("it must be a URL such as http://collector:4317")
	case endpoint.User != nil:
		return nil, errors.New("it cannot hold a user or a password; send them in OTEL_EXPORTER_OTLP_HEADERS")
	case options.Protocol == "http":
		endpoint.Path = cmp.Or(strings.TrimSuffix(endpoint.Path, "/"), "/v1/traces")
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.String()))
	}
	return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint.String()))
}

// Close sends the spans that still wait, unless ctx ends first.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// errorLog reports a failing collector once a minute.
type errorLog struct {
	log *slog.Logger
	// lastMinute is the Unix minute of the latest error.
	lastMinute atomic.Int64
}

func (e *errorLog) Handle(err error) {
	minute := time.Now().Unix() / 60
	previous := e.lastMinute.Swap(minute)
	if minute != previous {
		e.log.Warn("tracing has a problem; spans may be lost", "cause", err)
	}
}
