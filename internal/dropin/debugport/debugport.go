// Package debugport serves the debug port of envoyproxy/ratelimit, for the
// probes and tools that expect one. The port has no authentication, so it shows
// no value from the rules, no command line and no profile.
package debugport

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const index = "/rlconfig: the limits in force, one to a line\n/stats: Go's memory statistics\n"

// Handler serves the port, with the rules that inForce returns. As with that
// service, an unknown path gets the index, so a probe of any path passes.
func Handler(inForce func() *descriptors.Rules) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, index) })
	mux.Handle("/debug/pprof/", http.NotFoundHandler())
	mux.HandleFunc("/stats", func(w http.ResponseWriter, _ *http.Request) {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		text, _ := json.Marshal(&stats) // numbers always marshal
		_, _ = fmt.Fprintf(w, "memstats: %s\n", text)
	})
	mux.HandleFunc("/rlconfig", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		rules := inForce()
		for _, name := range rules.DomainNames() {
			writeRules(w, []string{name}, rules.Domain(name).Rules)
		}
	})
	return mux
}

// writeRules writes a line for each thing that the rules, and those below them, do. above is their path.
func writeRules(w io.Writer, above []string, rules []*descriptors.Rule) {
	for _, rule := range rules {
		path := append(above, segment(rule)) //nolint:gocritic // each sibling is done with its path before the next overwrites it
		for _, effect := range effects(rule) {
			_, _ = fmt.Fprintf(w, "%s: %s, shadow_mode: %t, quota_mode: %t\n", strings.Join(path, "."), effect, rule.Shadow, rule.IsPool)
		}
		writeRules(w, path, rule.Rules)
	}
}

// segment is a rule's part of a path. A value may be a secret, so it is shown
// only if it repeats the key, as most of Envoy Gateway's do.
func segment(rule *descriptors.Rule) string {
	switch {
	case rule.Value == "" && rule.Ranges == 0:
		return rule.Key
	case rule.Value == rule.Key:
		return rule.Key + "_" + rule.Value
	}
	return rule.Key + "_(hidden)"
}

func effects(rule *descriptors.Rule) (all []string) {
	if rule.Action != "" {
		all = append(all, "action="+string(rule.Action))
	}
	if rule.TierFrom != "" {
		all = append(all, "tier_from="+string(rule.TierFrom))
	}
	for _, limit := range rule.Limits {
		all = append(all, describe(limit))
	}
	return all
}

// describe uses the words of envoyproxy/ratelimit for the limits that it has too.
func describe(limit *descriptors.Limit) string {
	switch {
	case limit.Unlimited:
		return "unit=UNKNOWN requests_per_unit=0"
	case limit.Algorithm == ratelimit.FixedWindow && limit.Window.Count <= 1:
		return fmt.Sprintf("unit=%s requests_per_unit=%d", strings.ToUpper(limit.Window.Unit.String()), limit.Size)
	}
	return limit.String()
}
