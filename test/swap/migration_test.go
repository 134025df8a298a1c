package swap

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// twoFilters has the actions on its route, as Istio's task does, and a place for the shadow's filter.
const twoFilters = `
static_resources:
  listeners:
    - address:
        socket_address: {address: 0.0.0.0, port_value: 8080}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: http
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes: [{match: {prefix: /}, route: {cluster: backend}}]
                      rate_limits: [{actions: [{request_headers: {header_name: ":path", descriptor_key: PATH}}]}]
                http_filters: SHADOW
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: ratelimit
                      timeout: 30s
                      rate_limit_service: {transport_api_version: V3, grpc_service: {envoy_grpc: {cluster_name: old}}}
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:`

func cluster(name, more string) string {
	return "\n    - {name: " + name + more + ", load_assignment: {cluster_name: " + name +
		", endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: " + name + ", port_value: 1}}}}]}]}}"
}

func yearly(count string) string {
	return "{domain: ratelimit, descriptors: [{key: PATH, detailed_metric: true, rate_limit: {unit: year, requests_per_unit: " + count + "}}]}"
}

// Another Tollgate, with a higher limit and usage of its own, plays the old service.
func TestEnvoyWithAShadowAndThenTheSwitch(t *testing.T) {
	t.Parallel()
	variables := mountRules(t, yearly("2")) + "REDIS_URL=" + rig.StartRedis(t).Addr + patient
	shadow, old := startRatelimit(t, variables+" SHADOW_MODE=true"), rig.StartTollgate(t, "--rules", rig.Write(t, "rules.yaml", yearly("4")))
	filter := rig.Edit(t, rig.Examples(t, "migration.md", "Shadow first")[0], "timeout: 0.1s", "timeout: 30s")
	const http2 = ", http2_protocol_options: {}"
	bootstrap := rig.Edit(t, twoFilters, "SHADOW", strings.ReplaceAll("\n"+filter, "\n", "\n"+strings.Repeat(" ", 18))) +
		cluster("backend", "") + cluster("old", http2) + cluster("tollgate", http2)
	envoy := rig.StartEnvoy(t, bootstrap, map[string]string{"backend:1": rig.StartBackend(t, nil).Addr, "old:1": old.GRPCAddr, "tollgate:1": shadow.GRPCAddr})
	for i, want := range []int{200, 200, 200, 200, 429} {
		if got := envoy.Get("/").Status; got != want {
			t.Errorf("request %d gets %d, want %d", i+1, got, want)
		}
	}
	if got := shadow.Metric("tollgate_requests_total", `result="shadow_refused"`); got != 3 {
		t.Errorf("the shadow would have refused %v of 5 on a limit of 2", got)
	}

	switched := startRatelimit(t, variables)
	caller := rig.Dial(t, switched.GRPCAddr)
	if rig.Admitted(caller.Ask("ratelimit", "PATH=/")) || !rig.Admitted(caller.Ask("ratelimit", "PATH=/other")) {
		t.Error("the usage that was counted in shadow did not carry over")
	}

	scraped := shadow.Get("/metrics").Body + switched.Get("/metrics").Body
	named := regexp.MustCompile("`(tollgate_\\w+)(?:\\{(.*?)\\})?`").FindAllStringSubmatch(rig.Read(t, rig.Root("docs", "migration.md")), -1)
	for _, metric := range named {
		if !regexp.MustCompile(`(?m)^` + metric[1] + `(_count)?[{ ].*` + metric[2]).MatchString(scraped) {
			t.Errorf("there is no %s", metric[0])
		}
	}
	if len(named) == 0 {
		t.Error("the page names no metric")
	}
}
