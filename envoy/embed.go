// Package envoy holds the shipped Envoy configs, from which tollgate init makes a user's own.
package envoy

import _ "embed"

// Gateway is envoy.yaml: Envoy in front of an API, with the addresses of docker-compose.yml.
//
//go:embed envoy.yaml
var Gateway string

// DemoBackend is demo-backend.yaml: an Envoy that stands in for that API.
//
//go:embed demo-backend.yaml
var DemoBackend string
