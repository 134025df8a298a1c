// Package faults breaks Redis, replicas and the backend under load, and checks
// that no call fails, that limits still hold, and that all heals by itself.
package faults
