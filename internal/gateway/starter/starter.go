// Package starter makes the files of tollgate init: starter rules, and the
// shipped Envoy config with the addresses of one machine.
package starter

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/tollgate-rls/tollgate/config"
	"github.com/tollgate-rls/tollgate/envoy"
)

// The paths of the files, which are those of a clone. Tollgate finds the rules there by default.
const (
	RulesPath       = "config/rules/api.yaml"
	SchemaPath      = "config/rules.schema.json"
	EnvoyPath       = "envoy/envoy.yaml"
	DemoBackendPath = "envoy/demo-backend.yaml"
)

// rules have no API key, unlike the demo's, whose keys are public.
//
//go:embed api.yaml
var rules string

// File is a file to write, with its path below the folder.
type File struct{ Path, Text string }

// Files returns the files for an API at backend, which is a host and port. If
// that is "", the API is the demo's, and its config is one of the files.
func Files(backend string) ([]File, error) {
	backendAddress := demoBackendAddress
	if backend != "" {
		api, err := parseBackend(backend)
		if err != nil {
			return nil, err
		}
		backendAddress = fmt.Sprintf("{address: %q, port_value: %d}", api.host, api.port)
	}
	files := []File{{RulesPath, rules}, {SchemaPath, config.RulesSchema}, {EnvoyPath, gateway(backendAddress)}}
	if backend == "" {
		onLoopback := strings.Replace(envoy.DemoBackend, "{address: 0.0.0.0, port_value: 8000}", demoBackendAddress, 1)
		files = append(files, File{DemoBackendPath, onLoopback})
	}
	return files, nil
}

const demoBackendAddress = "{address: 127.0.0.1, port_value: 8000}"

var secondReplica = regexp.MustCompile(`(?m)^ *- endpoint:\n *address:\n *socket_address: \{address: tollgate-2,.*\n`)

// gateway returns the shipped config for one replica on this machine. Envoy's statistics stay on loopback.
func gateway(backendAddress string) string {
	return strings.NewReplacer(
		"{address: tollgate-1,", "{address: 127.0.0.1,",
		"{address: backend, port_value: 8000}", backendAddress,
		"{address: 0.0.0.0, port_value: 9902}", "{address: 127.0.0.1, port_value: 9902}",
	).Replace(secondReplica.ReplaceAllString(envoy.Gateway, ""))
}
