//go:build upgrade

package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// repeat calls work until it reports false, the returned stop is called, or the test ends.
func repeat(t *testing.T, work func() bool) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil && work() {
			time.Sleep(5 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// answer makes a call, and returns the reason for its refusal or else its tier.
func answer(caller *rig.Caller, descriptor string) string {
	response, err := caller.ShouldRateLimit(context.Background(), rig.Request(domain, descriptor))
	if err != nil || rig.Degraded(response) {
		return fmt.Sprintf("a failed call: %v, %v", response, err)
	}
	fields := response.GetDynamicMetadata().GetFields()
	return cmp.Or(fields["reason"].GetStringValue(), fields["tier"].GetStringValue())
}
