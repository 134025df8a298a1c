package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const rules = `
domain: api
descriptors:
  - {key: user, rate_limit: [{capacity: 1000000, refill_rate: 1/day}, {requests_per_unit: 1000000, unit: year}]}
  - {key: spent, rate_limit: {capacity: 1, refill_rate: 1/day}}
  - {key: quota, rate_limit: {capacity: 300, refill_rate: 1/day}}
  - {key: api_key, rate_limit: {capacity: 1000000, refill_rate: 1000}}
  - {key: remote_address}
`

func startReplica(t testing.TB, url string, args ...string) *rig.Tollgate {
	return rig.StartTollgate(t, append(args, "--rules", rig.Write(t, "rules.yaml", rules), "--redis-url", url)...)
}

// keepDoing calls work from several goroutines until the returned stop, or the test's end.
func keepDoing(t *testing.T, work func(worker int)) (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				work(worker)
			}
		})
	}
	stop = func() {
		cancel()
		workers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// load keeps calling a replica for eight users, and fails the test if a call
// fails or is refused.
type load struct {
	t      *testing.T
	caller *rig.Caller
	stop   func()
	// sent counts the calls of each user; streak, its latest that Redis decided.
	sent, streak [8]atomic.Int64
	degraded     atomic.Int64
}

func startLoad(t *testing.T, replica *rig.Tollgate) *load {
	l := &load{t: t, caller: rig.Dial(t, replica.GRPCAddr)}
	rig.Eventually(t, "a limit is spent in Redis", func() bool {
		response := l.caller.Ask("api", "spent=1")
		return !rig.Admitted(response) && !rig.Degraded(response)
	})
	l.stop = keepDoing(t, func(user int) {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		l.sent[user].Add(1)
		response, err := l.caller.ShouldRateLimit(ctx, rig.Request("api", fmt.Sprint("user=", user)))
		switch {
		case !rig.Admitted(response):
			t.Errorf("a call got %v, %v", response, err)
		case rig.Degraded(response):
			l.degraded.Add(1)
			l.streak[user].Store(0)
		default:
			l.streak[user].Add(1)
		}
	})
	l.awaitRedis()
	return l
}

// awaitOutage waits until calls are decided without Redis, and checks that a
// spent limit stays spent.
func (l *load) awaitOutage() {
	l.t.Helper()
	before := l.degraded.Load()
	rig.Eventually(l.t, "calls are decided without Redis", func() bool { return l.degraded.Load() > before+20 })
	if response := l.caller.Ask("api", "spent=1"); rig.Admitted(response) && rig.Degraded(response) {
		l.t.Error("the outage handed out a spent limit again")
	}
}

// awaitRedis waits until Redis decides every user's calls.
func (l *load) awaitRedis() {
	l.t.Helper()
	for user := range l.streak {
		l.streak[user].Store(0)
	}
	for user := range l.streak {
		rig.Eventually(l.t, "Redis decides again", func() bool { return l.streak[user].Load() > 10 })
	}
}

// finish ends the load, and checks that Redis charged no call twice.
func (l *load) finish() {
	l.t.Helper()
	l.awaitRedis()
	l.stop()
	for user := range l.sent {
		status := l.caller.Ask("api", fmt.Sprint("user=", user)).Statuses[0]
		if used, sent := 1000000-int64(status.LimitRemaining), l.sent[user].Load()+1; used > sent {
			l.t.Errorf("%d calls were charged %d", sent, used)
		}
	}
}
