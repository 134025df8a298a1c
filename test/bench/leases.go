package main

import (
	"sync"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	// holder is the descriptor of the client that holds the leases.
	holder = "holder=one"
	// holderInterval is the time between that client's requests during a run.
	holderInterval = 5 * time.Millisecond
)

// openLeases has the holder take at least count leases, and report none.
func openLeases(t rig.T, addr string, count int) {
	l := busy(1, holder)
	bodies := l.bodies(t)
	for opened := 0; opened < count; {
		seen := l.overGRPC(t, addr, bodies, 20*time.Millisecond)
		if seen.overLimit > 0 {
			t.Fatalf("the holder was refused after %d leases", opened)
		}
		opened += seen.ok
	}
}

// besideBusyHolder returns a function that runs call while the holder keeps taking a
// lease and freeing it. Leases that nothing touched could not slow anyone.
func besideBusyHolder(t rig.T, addr string, call func(time.Duration) tally) func(time.Duration) tally {
	caller := rig.Dial(t, addr)
	takeAndFree := func() {
		receipt := caller.Ask("api", holder).GetDynamicMetadata().GetFields()["receipt"].GetStringValue()
		if receipt == "" {
			t.Fatalf("the holder got no lease")
		}
		caller.Ask("api", "tollgate_receipt="+receipt+",status=200")
	}
	return func(duration time.Duration) tally {
		ticker, end := time.NewTicker(holderInterval), time.Now().Add(duration)
		defer ticker.Stop()
		var holding sync.WaitGroup
		defer holding.Wait()
		holding.Go(func() {
			for time.Now().Before(end) {
				takeAndFree()
				<-ticker.C
			}
		})
		return call(duration)
	}
}
