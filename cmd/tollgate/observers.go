package main

import (
	"context"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/rls"
)

// observers are all who hear of a replica's decisions.
type observers struct {
	observe     func(context.Context, *rls.Decision)
	grpcOptions []grpc.ServerOption
}

func (o *observers) addFlags(*pflag.FlagSet) {}

func (o *observers) start(_ context.Context, r *replica) error {
	r.metrics = metrics.New()
	r.metrics.WatchRules(r.book)
	o.observe = r.metrics.Observe
	return nil
}
