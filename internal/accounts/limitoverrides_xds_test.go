package accounts_test

import (
	"log/slog"
	"net"
	"testing"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/envoyproxy/go-control-plane/pkg/server/v3"
	rlsconfv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tollgate-rls/tollgate/internal/rules/active"
	"github.com/tollgate-rls/tollgate/internal/rules/xds"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// startXDS starts an xDS server and its client. The function that it returns has the server
// send a config, in protobuf's text format, and returns the rules that the client makes of it.
func startXDS(t *testing.T) (send func(config string) *descriptors.Rules) {
	configs := cache.NewLinearCache(resource.RateLimitConfigType)
	controlPlane := grpc.NewServer()
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(controlPlane, server.NewServer(t.Context(), configs, nil))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	go func() { _ = controlPlane.Serve(listener) }()
	t.Cleanup(controlPlane.Stop)

	log := slog.New(slog.DiscardHandler)
	holder := active.New(log)
	client, err := xds.NewClient(xds.Settings{Server: listener.Addr().String(), Plaintext: true, IPv6Prefix: 64}, holder, log)
	rig.Must(t, err)
	go client.Run(t.Context())

	return func(text string) *descriptors.Rules {
		config := &rlsconfv3.RateLimitConfig{}
		rig.Must(t, prototext.Unmarshal([]byte(text), config))
		before := holder.Rules().Version
		rig.Must(t, configs.UpdateResource("api", config))
		rig.Eventually(t, "the rules arrive", func() bool {
			rules := holder.Rules()
			return rules.Version != before && rules.Domain("api") != nil
		})
		return holder.Rules()
	}
}

func TestAnOverrideOfALimitHoldsOverRulesFromXDS(t *testing.T) {
	t.Parallel()
	send := startXDS(t)
	searchLimit := func(figures string) string {
		return `domain: "api" descriptors {key: "search" rate_limit {name: "shop/search" ` + figures + `}}`
	}
	r := start(t, engine(sqlite).newDatabase(t))
	r.rules = send(searchLimit("requests_per_unit: 900 unit: DAY"))
	r.overrideLimit("shop/search", `{"requests_per_unit": 10}`, time.Now().Add(time.Hour))
	r.expectLimits("search", "10 per day")

	r.rules = send(searchLimit("requests_per_unit: 77 unit: HOUR"))
	r.expectLimits("search", "10 per day")
	_, err := r.Limits.Revert(t.Context(), "api", "shop/search", "")
	rig.Must(t, err)
	r.expectLimits("search", "77 per hour")
}
