package redisstore

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// maxRoundTripCharges is the number of charges at which a round trip stops taking
// calls. It keeps one script to a few milliseconds of Redis's time.
const maxRoundTripCharges = 1000

// roundTrip is the calls that go to Redis together. Callers join it and await it.
// The queue's goroutine starts it, sends it and finishes it.
type roundTrip struct {
	// lastCall is the head of a linked list of the calls, or noMoreCalls once the round
	// trip has started. Calls join with no lock, since every call of the process passes here.
	lastCall atomic.Pointer[call]
	// charges is the number of charges that have tried to join.
	charges atomic.Int64

	// timer fires at the earliest deadline of the calls. They share it, because a
	// timer each would cost more than all the rest of their wait.
	timer *time.Timer
	// firstDeadline is that of the first call. It never changes, so it is read with no lock.
	firstDeadline time.Time
	// wake closes woken, when the timer fires or the round trip is done.
	wake  func()
	woken chan struct{}
	// done is closed when each call has its results or its error.
	done chan struct{}

	mu               sync.Mutex
	earliestDeadline time.Time
	// answered is set just before done is closed. Until then, lateReports gathers
	// the functions that report the outcome of calls whose callers have left.
	answered    bool
	lateReports []func()
}

// noMoreCalls stands in for the last call of a round trip that has started.
var noMoreCalls = new(call)

func newRoundTrip(first *call) *roundTrip {
	rt := &roundTrip{
		firstDeadline:    first.deadline,
		earliestDeadline: first.deadline,
		woken:            make(chan struct{}),
		done:             make(chan struct{}),
	}
	rt.wake = sync.OnceFunc(func() { close(rt.woken) })
	rt.timer = time.AfterFunc(time.Until(first.deadline), rt.wake)
	first.previous = nil
	rt.lastCall.Store(first)
	rt.charges.Store(first.size())
	return rt
}

// join adds a call and returns true, unless the round trip is full or has started.
func (rt *roundTrip) join(c *call) bool {
	n := c.size()
	chargesBefore := rt.charges.Add(n) - n
	if chargesBefore >= maxRoundTripCharges {
		return false
	}
	for joined := false; !joined; {
		c.previous = rt.lastCall.Load()
		if c.previous == noMoreCalls {
			return false
		}
		joined = rt.lastCall.CompareAndSwap(c.previous, c)
	}
	if c.deadline.Before(rt.firstDeadline) {
		rt.wakeBy(c.deadline)
	}
	return true
}

// wakeBy makes the timer fire no later than deadline.
func (rt *roundTrip) wakeBy(deadline time.Time) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if !rt.answered && deadline.Before(rt.earliestDeadline) {
		rt.earliestDeadline = deadline
		rt.timer.Reset(time.Until(deadline))
	}
}

// await returns a call's results if they come in time, and otherwise a [ratelimit.Unanswered].
func (rt *roundTrip) await(c *call) ([]ratelimit.Result, error) {
	<-rt.woken
	if !rt.isDone() {
		// The shared timer has fired, perhaps for another call. From here each has its own.
		select {
		case <-rt.done:
		case <-time.After(time.Until(c.deadline)):
		case <-c.ctx.Done():
		}
	}
	// On a busy machine both the answer and the deadline may have come. The answer wins.
	cause := ErrTimeout
	if rt.isDone() {
		if c.err == nil {
			return c.results, nil
		}
		cause = c.err
	}
	c.abandoned.Store(true)
	return nil, &ratelimit.Unanswered{
		Cause: cmp.Or(c.ctx.Err(), cause),
		Then:  func(report func([]ratelimit.Result)) { rt.whenAnswered(func() { report(c.outcome()) }) },
	}
}

func (rt *roundTrip) isDone() bool {
	select {
	case <-rt.done:
		return true
	default:
		return false
	}
}

// whenAnswered runs report now if the round trip has been answered, and otherwise leaves it for finish.
func (rt *roundTrip) whenAnswered(report func()) {
	rt.mu.Lock()
	answered := rt.answered
	if !answered {
		rt.lateReports = append(rt.lateReports, report)
	}
	rt.mu.Unlock()
	if answered {
		report()
	}
}

// start lets no more calls join, and returns those that are worth sending, in the order in which they joined.
func (rt *roundTrip) start() []*call {
	last := rt.lastCall.Swap(noMoreCalls)
	calls := make([]*call, 0, min(rt.charges.Load(), maxRoundTripCharges))
	for c := last; c != nil; c = c.previous {
		if c.worthSending() {
			c.takeUp()
			calls = append(calls, c)
		} else {
			c.err = errAbandoned
		}
	}
	slices.Reverse(calls)
	return calls
}

// finish reports the outcome of the calls whose callers have left, and then wakes
// the callers that still wait. In the other order, those would find the late calls'
// costs counted twice: in their own results, and in the fallback's backlog.
func (rt *roundTrip) finish() {
	rt.mu.Lock()
	rt.timer.Stop()
	rt.answered = true
	rt.mu.Unlock()
	for _, report := range rt.lateReports {
		report()
	}
	close(rt.done)
	rt.wake()
}
