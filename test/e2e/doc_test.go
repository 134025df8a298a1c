// Package e2e tests the built binary, behind real Envoy and on real Redis.
package e2e
