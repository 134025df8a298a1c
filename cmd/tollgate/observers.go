package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/activity"
	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/internal/tracing"
)

// lastSpansTime is how long a collector may delay the exit.
const lastSpansTime = 2 * time.Second

// observers are all who hear of a replica's decisions.
type observers struct {
	tracing tracing.Options

	activity *activity.Recorder
	observe  func(context.Context, *rls.Decision)
}

func (o *observers) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.tracing.Endpoint, "otlp-endpoint", "", "`URL` of an OpenTelemetry collector; turns tracing on")
	flags.Var(settings.Choice(&o.tracing.Protocol, "grpc", "http"), "otlp-protocol", "how spans reach the collector")
	flags.Float64Var(&o.tracing.SampleRate, "trace-sample-rate", 1, "`share` to trace, from 0 to 1, of the calls that come with no trace")
	flags.StringVar(&o.tracing.ServiceName, "trace-service-name", "tollgate", "`name` of this service in traces")
}

func (o *observers) start(ctx context.Context, r *replica) error {
	r.metrics = metrics.New(r.book)
	o.activity = activity.New(r.metrics, time.Now())
	r.background.Go(func() { o.activity.Run(ctx) })
	o.observe = func(ctx context.Context, d *rls.Decision) {
		r.metrics.Observe(ctx, d)
		o.activity.Observe(d)
	}
	return o.startTracing(ctx, r)
}

func (o *observers) startTracing(ctx context.Context, r *replica) error {
	if rate := o.tracing.SampleRate; !(rate >= 0 && rate <= 1) {
		return r.origins.Blame("trace-sample-rate", errors.New("it must be from 0 to 1; 0.01 traces one call in a hundred"))
	}
	if o.tracing.Endpoint == "" {
		return nil
	}
	tracer, err := tracing.New(ctx, o.tracing, r.log)
	if err != nil {
		return r.origins.Blame("otlp-endpoint", err)
	}
	r.log.Info("tracing is on", "protocol", o.tracing.Protocol, "sample_rate", o.tracing.SampleRate)
	count := o.observe
	o.observe = func(ctx context.Context, d *rls.Decision) {
		tracer.Observe(ctx, d)
		count(ctx, d)
	}
	r.background.Go(func() {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSpansTime)
		defer cancel()
		if err := tracer.Close(ctx); err != nil {
			r.log.Warn("the last spans were not sent", "cause", err)
		}
	})
	return nil
}
