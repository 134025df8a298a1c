// Package monitoring holds the metrics, alerts, Grafana dashboard and traces to
// a real Prometheus and a real Envoy.
package monitoring

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(rig.Tool(t, "promtool", "PROMTOOL"), args...)
	cmd.Dir, cmd.Stdin = rig.Root("config", "prometheus"), strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func found(pattern, text string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func alertRules(t *testing.T) string {
	return rig.Read(t, rig.Root("config", "prometheus", "alerts.yaml"))
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", "prometheus.yaml")
	promtool(t, "", "check", "rules", "alerts.yaml")
	promtool(t, "", "test", "rules", "alerts_test.yaml")
	alerts := found(`- alert: (\w+)`, alertRules(t))
	tested := found(`alertname: (\w+)`, rig.Read(t, rig.Root("config", "prometheus", "alerts_test.yaml")))
	documented := found("(?m)^\\| `([A-Z]\\w+)` \\|", rig.Read(t, rig.Root("docs", "metrics.md")))
	if len(alerts) == 0 || !slices.Equal(alerts, tested) || !slices.Equal(alerts, documented) {
		t.Errorf("alerts %v\ntested %v\ndocumented %v", alerts, tested, documented)
	}
}

func TestMetricsAreWellNamedAndDocumented(t *testing.T) {
	t.Parallel()
	rules := rig.Write(t, "rules.yaml", "domain: d\ndescriptors: [{key: path, detailed_metric: true, rate_limit: {capacity: 1, refill_rate: 1}}]")
	database := "sqlite:" + filepath.Join(t.TempDir(), "tollgate.db")
	replica := rig.StartTollgate(t, "--rules", rules, "--redis-url", rig.StartRedis(t).URL(), "--database-url", database,
		"--webhook-url", "http://"+rig.StartBackend(t, nil).Addr, "--webhook-secret", "whsec_"+strings.Repeat("A", 32))
	rig.Dial(t, replica.GRPCAddr).Ask("d", "path=/")
	scraped := replica.Get("/metrics").Body
	promtool(t, scraped, "check", "metrics")

	// test/swap checks the one that only a replica with an xDS server has.
	served := found(`(?m)^# TYPE (tollgate_\w+)`, scraped+"# TYPE tollgate_xds_connected")
	if documented := found("(?m)^\\| `(tollgate_\\w+)` \\|", rig.Read(t, rig.Root("docs", "metrics.md"))); !slices.Equal(served, documented) {
		t.Errorf("served %v\ndocumented %v", served, documented)
	}
	for _, name := range found(`\b(tollgate_\w+)`, alertRules(t)) {
		if !slices.Contains(served, strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}
}

func TestEnvoyHasTheCountersThatWeWatch(t *testing.T) {
	t.Parallel()
	replica, stats := rig.StartTollgate(t), rig.FreeAddr(t)
	envoy := rig.StartEnvoy(t, rig.Edit(t, rig.Bootstrap(t), "failure_mode_deny: true", "failure_mode_deny: false"), map[string]string{
		"backend:8000": rig.StartBackend(t, nil).Addr, "tollgate-1:8081": replica.GRPCAddr, "tollgate-2:8081": replica.GRPCAddr,
		"0.0.0.0:9902": stats, "127.0.0.1:9901": rig.FreeAddr(t),
	})
	rig.Eventually(t, "the key runs out", func() bool { return envoy.Get("/", "x-api-key", "demo-free").Status == 429 })
	replica.Kill()
	if status := envoy.Get("/", "x-api-key", "demo-free").Status; status != 200 {
		t.Fatalf("Envoy did not fail open: status %d", status)
	}
	scraped := rig.Fetch(t, "GET", "http://"+stats+"/stats/prometheus", "").Body
	for _, name := range found(`\b(envoy_cluster_ratelimit_\w+)`, alertRules(t)+grafanaDashboard(t)) {
		if !regexp.MustCompile(`\n` + name + `\{envoy_cluster_name="backend"\} [1-9]`).MatchString(scraped) {
			t.Errorf("Envoy has not counted %s", name)
		}
	}
}

func grafanaDashboard(t *testing.T) string {
	return rig.Read(t, rig.Root("config", "grafana", "dashboards", "tollgate.json"))
}

func TestEveryGrafanaQueryHasDataInTheDemo(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal([]byte(grafanaDashboard(t)), &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if labelValues.MatchString(variable.Query) {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1)`))
		}
	}
	if len(queries) < len(dashboard.Panels) || len(queries) == 0 {
		t.Fatalf("found %d queries in %d panels", len(queries), len(dashboard.Panels))
	}
	t.Logf("%d queries", len(queries))

	compose := rig.StartCompose(t, false)
	compose.Start("prometheus")
	compose.Start("traffic")
	variables := strings.NewReplacer("$job", "tollgate", "$domain", "api", "$__rate_interval", "1m")
	hasData := func(query string) bool {
		response := rig.Fetch(t, "GET", "http://"+compose.Addrs["prometheus:9090"]+"/api/v1/query?query="+url.QueryEscape(variables.Replace(query)), "")
		if response.Status != 200 {
			t.Fatalf("%s: %s", query, response.Body)
		}
		return strings.Contains(response.Body, `"value":[`) && !strings.Contains(response.Body, `"NaN"`)
	}
	for _, query := range append(queries, `count(up == 1) == 3`) {
		rig.EventuallyEvery(t, 500*time.Millisecond, "there is data for "+query, func() bool { return hasData(query) })
	}
	if hasData("ALERTS{severity='critical', alertstate='firing'}") {
		t.Error("a critical alert fires in a healthy demo")
	}
}
