package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/tracing"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// lastSpansTime is how long a collector may delay the exit.
const lastSpansTime = 2 * time.Second

// startTracing returns a tracer that sends its last spans at shutdown, or nil if tracing is off.
func startTracing(given tracing.Options, origins settings.Origins, tasks *tasks, log *slog.Logger) (*tracing.Tracer, error) {
	rateIsAShare := given.SampleRate >= 0 && given.SampleRate <= 1 // false for NaN too
	if !rateIsAShare {
		return nil, origins.Blame("trace-sample-rate", errors.New("it must be from 0 to 1; 0.01 traces one call in a hundred"))
	}
	if given.Endpoint == "" {
		return nil, nil
	}
	_, given.ServiceNameGiven = origins["trace-service-name"]
	_, given.SampleRateGiven = origins["trace-sample-rate"]
	tracer, err := tracing.New(tasks.ctx, given, log)
	if err != nil {
		return nil, origins.Blame("otlp-endpoint", err)
	}
	log.Info("tracing is on", "protocol", given.Protocol, "sample_rate", given.SampleRate)

	tasks.start(func(ctx context.Context) {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSpansTime)
		defer cancel()
		if err := tracer.Close(ctx); err != nil {
			log.Warn("the last spans were not sent", "cause", err)
		}
	})
	return tracer, nil
}
