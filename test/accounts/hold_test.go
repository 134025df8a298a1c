package accounts_test

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// The second call to paced is held for ten minutes.
const holdRules = `
domain: api
descriptors:
  - {key: paced, rate_limit: {capacity: 5, leak_rate: 6/hour, max_delay: 1h}}
  - {key: quota, rate_limit: {requests_per_unit: 10, unit: day}}
  - {key: tokens, rate_limit: {requests_per_unit: 100, unit: day, overdraft: true}}
`

func TestAHeldCallThatIsCancelledGivesItsTurnBack(t *testing.T) {
	for name, store := range map[string]string{"memory": "memory", "redis": "redis", "outage": "redis"} {
		t.Run(name, func(t *testing.T) {
			r := startReplica(t, store, holdRules)
			r.caller.Ask("api", "paced=ann", "quota=ann")
			if name == "outage" {
				r.redis.Kill()
			}

			request := rig.Request("api", "paced=ann", "quota=ann", "tokens=ann")
			request.Descriptors[2].HitsAddend = wrapperspb.UInt64(30)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				_, err := r.caller.ShouldRateLimit(ctx, request)
				ended <- err
			}()
			// Each look is counted as allowed too.
			looks := 0
			rig.Eventually(t, "the call is held", func() bool {
				looks++
				return r.remaining("quota=ann") == 8
			})
			cancel()
			if err := <-ended; status.Code(err) != codes.Canceled {
				t.Fatalf("the held call ended with %v", err)
			}

			rig.Eventually(t, "the call is counted as cancelled", func() bool {
				return r.Metric("tollgate_requests_total", `result="cancelled"`) == 1
			})
			if got := r.Metric("tollgate_requests_total", `result="allowed"`); got != float64(1+looks) {
				t.Errorf("%v calls are counted as allowed, want %d", got, 1+looks)
			}
			for descriptor, want := range map[string]uint32{"paced=ann": 4, "quota=ann": 9, "tokens=ann": 70} {
				if got := r.remaining(descriptor); got != want {
					t.Errorf("%s has %d remaining, want %d", descriptor, got, want)
				}
			}
		})
	}
}
