package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const rules = `
domain: api
descriptors:
  - {key: user, rate_limit: [{capacity: 1000000, refill_rate: 1/day}, {requests_per_unit: 1000000, unit: year, unit_multiplier: 10}]}
  - {key: spent, rate_limit: {capacity: 1, refill_rate: 1/day}}
  - {key: quota, rate_limit: {capacity: 300, refill_rate: 1/day}}
  - {key: thousand, rate_limit: {requests_per_unit: 1000, unit: year, unit_multiplier: 10}}
  - {key: large, rate_limit: {requests_per_unit: 100000, unit: year, unit_multiplier: 10}}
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
	t       *testing.T
	replica *rig.Tollgate
	caller  *rig.Caller
	stop    func()
	// sent counts the calls of each user; streak, its latest that Redis decided.
	sent, streak [8]atomic.Int64
	degraded     atomic.Int64
	// beforeFault and beforeOutage are sent as it stood before any fault, and when one first showed.
	beforeFault, beforeOutage [8]int64
}

func startLoad(t *testing.T, replica *rig.Tollgate) *load {
	l := &load{t: t, replica: replica, caller: rig.Dial(t, replica.GRPCAddr)}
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
	l.beforeFault = l.counts()
	return l
}

func (l *load) counts() (sent [8]int64) {
	for user := range sent {
		sent[user] = l.sent[user].Load()
	}
	return sent
}

// awaitOutage waits until calls are decided without Redis, and checks that a
// spent limit stays spent.
func (l *load) awaitOutage() {
	l.t.Helper()
	before := l.degraded.Load()
	rig.Eventually(l.t, "calls are decided without Redis", func() bool { return l.degraded.Load() > before+20 })
	l.beforeOutage = l.counts()
	// Enough calls of each user that losing them, or charging them twice, would show.
	for user := range l.sent {
		rig.Eventually(l.t, "more calls are made", func() bool { return l.sent[user].Load() > l.beforeOutage[user]+5*unanswered })
	}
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

// unanswered is the most calls of one user that can be on their way as Redis
// fails. Nobody knows whether those were charged, so they are not sent again.
const unanswered = 4

// finish ends the load, and checks that Redis has charged each call once.
func (l *load) finish() {
	l.t.Helper()
	l.expectUsage(func(_ int, sent int64) (least, most int64) { return sent - unanswered, sent })
}

// finishAfterFailover is finish where Redis may have lost any usage from before the outage.
func (l *load) finishAfterFailover() {
	l.t.Helper()
	l.expectUsage(func(user int, sent int64) (least, most int64) { return sent - l.beforeOutage[user] - unanswered, sent })
}

// finishAfterDataLoss is finish where Redis has lost all usage from before the fault.
func (l *load) finishAfterDataLoss() {
	l.t.Helper()
	l.expectUsage(func(user int, sent int64) (least, most int64) {
		return sent - l.beforeOutage[user] - unanswered, sent - l.beforeFault[user] + 1
	})
}

func (l *load) expectUsage(bounds func(user int, sent int64) (least, most int64)) {
	l.t.Helper()
	l.awaitRedis()
	l.stop()
	awaitEmptyBacklog(l.t, l.replica)
	for user, sent := range l.counts() {
		used := 1000000 - remaining(l.t, l.caller, fmt.Sprint("user=", user))
		if least, most := bounds(user, sent); used < least || used > most {
			l.t.Errorf("%d calls were charged %d, want from %d to %d", sent, used, least, most)
		}
	}
}

func awaitEmptyBacklog(t *testing.T, replicas ...*rig.Tollgate) {
	t.Helper()
	for _, replica := range replicas {
		rig.Eventually(t, "Redis has the backlog", func() bool { return replica.Metric("tollgate_backlog_keys") == 0 })
	}
}

// remaining asks Redis what is left of a descriptor's limits, and spends nothing.
func remaining(t *testing.T, caller *rig.Caller, descriptor string) (left int64) {
	t.Helper()
	look := rig.Request("api", descriptor)
	look.Descriptors[0].HitsAddend = wrapperspb.UInt64(0)
	rig.Eventually(t, "Redis answers", func() bool {
		response, err := caller.ShouldRateLimit(t.Context(), look)
		rig.Must(t, err)
		left = int64(response.Statuses[0].LimitRemaining)
		return !rig.Degraded(response)
	})
	return left
}
