package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_to_metadata/v3" // for its @type
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"                // for its @type
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3" // for its @type
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3" // for its @type
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	istio "istio.io/api/networking/v1alpha3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// This file does to a proxy's config what Istiod would, for the three kinds of patch that we ship.

const (
	envoyFilterKind   = "networking.istio.io/v1alpha3 EnvoyFilter"
	connectionManager = "envoy.filters.network.http_connection_manager"
)

type envoyFilter struct {
	metav1.ObjectMeta
	spec istio.EnvoyFilter
}

// decodeFilter uses protojson, because the types' own UnmarshalJSON lets unknown fields by.
func decodeFilter(t *testing.T, m manifest) *envoyFilter {
	t.Helper()
	object := decode[struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            json.RawMessage   `json:"spec"`
	}](t, m.text)
	if m.kind != envoyFilterKind {
		t.Fatalf("got a %s", m.kind)
	}
	filter := &envoyFilter{ObjectMeta: object.Metadata}
	rig.Must(t, protojson.Unmarshal(object.Spec, &filter.spec))
	return filter
}

// unpatched is a listener of Istio's, cut down to what the patches meet. Only a gateway's trusts no X-Forwarded-For.
const unpatched = `
stat_prefix: istio
use_remote_address: %t
route_config:
  virtual_hosts:
    - {name: api, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: backend, timeout: 0s}}]}
http_filters:
  - name: envoy.filters.http.router
    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}`

// unpatchedManager returns the connection manager of a proxy in that context, as Istio makes it.
func unpatchedManager(t *testing.T, context istio.EnvoyFilter_PatchContext) *hcmv3.HttpConnectionManager {
	t.Helper()
	manager := &hcmv3.HttpConnectionManager{}
	decodeProto(t, fmt.Sprintf(unpatched, context == istio.EnvoyFilter_GATEWAY), manager)
	return manager
}

// decodeProto reads YAML strictly into a message.
func decodeProto(t *testing.T, text string, into proto.Message) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	rig.Must(t, cmp.Or(err, protojson.Unmarshal(asJSON, into)))
}

// patch returns the connection manager of a proxy in that context, with the filter applied.
func (f *envoyFilter) patch(t *testing.T, context istio.EnvoyFilter_PatchContext) *hcmv3.HttpConnectionManager {
	t.Helper()
	manager := unpatchedManager(t, context)
	for _, p := range f.spec.ConfigPatches {
		value := func(into proto.Message) {
			text, err := protojson.Marshal(p.Patch.Value)
			rig.Must(t, cmp.Or(err, protojson.Unmarshal(text, into)))
		}
		matched := p.Match.GetListener().GetFilterChain().GetFilter()
		switch action := fmt.Sprint(p.Patch.Operation, " ", p.ApplyTo); {
		case p.Match.Context != context:
			t.Fatalf("%s is for %s, not %s", action, p.Match.Context, context)
		case action == "INSERT_BEFORE HTTP_FILTER" && matched.GetName() == connectionManager:
			filter := &hcmv3.HttpFilter{}
			value(filter)
			at := slices.IndexFunc(manager.HttpFilters, func(other *hcmv3.HttpFilter) bool { return other.Name == matched.SubFilter.GetName() })
			manager.HttpFilters = slices.Insert(manager.HttpFilters, at, filter)
		case action == "MERGE VIRTUAL_HOST" && p.Match.GetListener() == nil:
			host := &routev3.VirtualHost{}
			value(host)
			proto.Merge(manager.GetRouteConfig().VirtualHosts[0], host)
		case action == "MERGE NETWORK_FILTER" && matched.GetName() == connectionManager && matched.SubFilter == nil:
			filter, more := &listenerv3.Filter{}, &hcmv3.HttpConnectionManager{}
			value(filter)
			rig.Must(t, filter.GetTypedConfig().UnmarshalTo(more))
			proto.Merge(manager, more)
		default:
			t.Fatalf("%s does not go with the match %v", action, p.Match)
		}
	}
	rig.Must(t, cmp.Or(manager.ValidateAll(), rateLimitFilter(t, manager).ValidateAll()))
	return manager
}

func rateLimitFilter(t *testing.T, manager *hcmv3.HttpConnectionManager) *filterv3.RateLimit {
	filter := &filterv3.RateLimit{}
	at := slices.IndexFunc(manager.HttpFilters, func(other *hcmv3.HttpFilter) bool { return other.GetTypedConfig().MessageIs(filter) })
	rig.Must(t, manager.HttpFilters[at].GetTypedConfig().UnmarshalTo(filter))
	return filter
}

const proxyBootstrap = `
static_resources:
  listeners:
    - address:
        socket_address: {address: 0.0.0.0, port_value: 8080}
      filter_chains: [{filters: [{name: ` + connectionManager + `, typed_config: %s}]}]
  clusters:
    - name: backend
      load_assignment:
        cluster_name: backend
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: backend, port_value: 80}}}}]}]
    - name: "outbound|8081||%s"
      load_assignment:
        cluster_name: tollgate
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: tollgate, port_value: 8081}}}}]}]
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}`

// startProxy runs real Envoy, with the cluster that Istio makes for port 8081 of the Service at host.
func startProxy(t *testing.T, manager *hcmv3.HttpConnectionManager, host string, backend *rig.Backend, g *rig.Tollgate) *rig.Envoy {
	return startBootstrap(t, bootstrapFor(t, manager, host), backend, g)
}

func bootstrapFor(t *testing.T, manager *hcmv3.HttpConnectionManager, host string) string {
	packed, err := anypb.New(manager)
	rig.Must(t, err)
	text, err := protojson.Marshal(packed)
	rig.Must(t, err)
	return fmt.Sprintf(proxyBootstrap, text, host)
}

func startBootstrap(t *testing.T, bootstrap string, backend *rig.Backend, g *rig.Tollgate) *rig.Envoy {
	return rig.StartEnvoy(t, bootstrap, map[string]string{"backend:80": backend.Addr, "tollgate:8081": g.GRPCAddr})
}
