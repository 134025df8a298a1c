//go:build !race

package faults

import (
	"fmt"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// With the race detector this would take minutes and gigabytes, so make test-overload
// runs it apart. The short timeout has many of the calls decided without Redis.
func TestTwentyThousandCallsInFlightGetTheQuota(t *testing.T) {
	for _, c := range []struct {
		replicas int
		timeout  string
	}{{1, "250ms"}, {1, "2ms"}, {3, "2ms"}} {
		t.Run(fmt.Sprint(c.replicas, " replicas that wait ", c.timeout), func(t *testing.T) {
			fleet := startFleet(t, c.replicas, rig.StartRedis(t).URL(), "--store-timeout", c.timeout)
			expectNearQuota(t, fleet, flood(t, fleet, 20_000, "large=1"), 100_000)
		})
	}
}
