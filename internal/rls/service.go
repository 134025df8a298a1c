// Package rls is Envoy's RateLimitService, over gRPC and as /json.
package rls

import (
	"context"
	"log/slog"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// HeaderNames name the headers in which the service reports the tightest limit.
type HeaderNames struct{ Limit, Remaining, Reset string }

// Service decides requests. Set its fields before its first use.
type Service struct {
	// Plan matches a request against the rules in force, as [descriptors.Rules.Plan] does.
	Plan  func(*descriptors.Plan, *descriptors.Request)
	Store ratelimit.Store
	Log   *slog.Logger
	// Observe hears of every decision, and must not keep it.
	Observe func(context.Context, *Decision)
	// AllowWithoutStore admits what the store fails to decide, rather than refusing it.
	AllowWithoutStore bool
	// Shadow counts as usual but refuses nothing, and shows clients no limits.
	Shadow bool
	// LimitHeaders, if not nil, are added to replies.
	LimitHeaders *HeaderNames

	misses missLog
}

// decide answers a request, once its turn has come. It fails only if ctx ends,
// because Envoy takes any error as leave to skip the limits.
func (s *Service) decide(ctx context.Context, request *descriptors.Request, d *Decision) error {
	start := time.Now()
	*d = Decision{Plan: d.Plan, Shadow: s.Shadow}
	s.Plan(&d.Plan, request)
	if len(d.Charges) > 0 {
		if err := s.spend(ctx, d); err != nil {
			return err
		}
	}
	switch {
	case d.Refusal == descriptors.Unavailable:
		d.Reason, d.Wait = Unavailable, outageWait
	case d.Refusal != "":
		d.Reason, d.Wait = Reason(d.Refusal), ratelimit.Never
	}
	d.Took = time.Since(start)

	if delay := d.hold(); delay > 0 {
		s.awaitTurn(ctx, d, delay)
		d.Held = time.Since(start) - d.Took
	}
	s.Observe(ctx, d)
	s.log(ctx, request, d)
	if d.Cancelled {
		return ctx.Err()
	}
	return nil
}

// awaitTurn holds an answer. If the caller leaves meanwhile, its request never
// reaches the backend, so it is given back all but the costs already incurred.
func (s *Service) awaitTurn(ctx context.Context, d *Decision, delay time.Duration) {
	select {
	case <-time.After(delay):
		return
	case <-ctx.Done():
		d.Cancelled = true
	}
	var undos []ratelimit.Charge
	for i, charge := range d.Charges {
		if charge.Op == ratelimit.Spend && d.Results[i].Charged && charge.Overdraft != ratelimit.AlwaysOverdraw {
			undos = append(undos, charge.Undo(d.Results[i]))
		}
	}
	// If this fails they stay charged, which can only admit less.
	_, _ = s.Store.Spend(context.WithoutCancel(ctx), undos)
}

// outageWait is what clients are told to wait when the store is down.
const outageWait = time.Second

func (s *Service) spend(ctx context.Context, d *Decision) error {
	results, err := s.Store.Spend(ctx, d.Charges)
	if err == nil {
		d.Results, d.Degraded = results, results[0].Degraded
		if d.Wait = ratelimit.RetryAfter(d.Charges, results); d.Wait > 0 {
			d.Reason = OverLimit
		}
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d.Degraded = true
	for _, charge := range d.Charges {
		if !s.AllowWithoutStore && !charge.Shadow && charge.Op == ratelimit.Spend {
			d.Reason, d.Wait = Unavailable, outageWait
		}
	}
	return nil
}
