package redisstore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// call is one request, or one part of it, on its way through a queue.
type call struct {
	ctx     context.Context
	charges []ratelimit.Charge
	// giveUp is when the caller stops waiting, and abandoned is set once it has.
	giveUp    time.Time
	abandoned atomic.Bool
	// previous is the call that joined the same round trip before this one.
	previous *call

	// The queue owns these until the round trip is done.
	patience time.Duration
	results  []ratelimit.Result
	err      error
}

func fail(calls []*call, err error) {
	for _, c := range calls {
		c.err = err
	}
}

// outcome returns what became of a call whose round trip is done.
func (c *call) outcome() []ratelimit.Result {
	switch {
	case c.err == nil:
		return c.results
	case neverRan(c.err):
		return make([]ratelimit.Result, len(c.charges))
	}
	return ratelimit.MaybeCharged(c.charges)
}

// wanted reports whether a call is still worth sending. An undo and a cost that
// was already incurred are owed whether or not anyone waits for them.
func (c *call) wanted() bool {
	if !c.abandoned.Load() && c.ctx.Err() == nil {
		return true
	}
	return slices.ContainsFunc(c.charges, func(charge ratelimit.Charge) bool {
		return charge.Op == ratelimit.Undo || charge.Overdraft == ratelimit.AlwaysOverdraw && charge.Cost > 0
	})
}

// roundTrip is the calls that go to Redis together. They also share a timer,
// because one each would cost more than all the rest of their wait.
type roundTrip struct {
	// latest is the call that joined last, or closed once no more can. Calls join
	// with no lock, since every call of the process passes here.
	latest atomic.Pointer[call]
	// load is the number of charges that have tried to join.
	load atomic.Int64

	// timer fires when the first call gives up. That is at firstGiveUp, unless a
	// later one is less patient.
	timer       *time.Timer
	firstGiveUp time.Time
	// notify closes notified, when the timer fires or the round trip is done.
	notify         func()
	notified, done chan struct{}

	mu             sync.Mutex
	earliestGiveUp time.Time
	// answered is set once each call has its results or its error. Until then
	// reports gathers what is to be run for the callers that have left.
	answered bool
	reports  []func()
}

// closed stands in for the latest call of a round trip that has started.
var closed = new(call)

func newRoundTrip(first *call) *roundTrip {
	t := &roundTrip{
		firstGiveUp: first.giveUp, earliestGiveUp: first.giveUp,
		notified: make(chan struct{}), done: make(chan struct{}),
	}
	t.notify = sync.OnceFunc(func() { close(t.notified) })
	t.timer = time.AfterFunc(time.Until(first.giveUp), t.notify)
	first.previous = nil
	t.latest.Store(first)
	t.load.Store(int64(len(first.charges)))
	return t
}

// join adds a call, unless the round trip is full or has started.
func (t *roundTrip) join(c *call) bool {
	charges := int64(len(c.charges))
	if t.load.Add(charges)-charges >= fullLoad {
		return false
	}
	for joined := false; !joined; {
		c.previous = t.latest.Load()
		if c.previous == closed {
			return false
		}
		joined = t.latest.CompareAndSwap(c.previous, c)
	}
	if c.giveUp.Before(t.firstGiveUp) {
		t.notifyBy(c.giveUp)
	}
	return true
}

func (t *roundTrip) notifyBy(giveUp time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.answered && giveUp.Before(t.earliestGiveUp) {
		t.earliestGiveUp = giveUp
		t.timer.Reset(time.Until(giveUp))
	}
}

// await returns a call's answer if it comes in time, and otherwise a [ratelimit.Unanswered].
func (t *roundTrip) await(c *call) ([]ratelimit.Result, error) {
	<-t.notified
	if !t.isDone() {
		select {
		case <-t.done:
		case <-time.After(time.Until(c.giveUp)):
		case <-c.ctx.Done():
		}
	}
	// On a busy machine the time may be up as well, and the answer is better.
	cause := ErrTimeout
	if t.isDone() {
		if c.err == nil {
			return c.results, nil
		}
		cause = c.err
	}
	c.abandoned.Store(true)
	return nil, &ratelimit.Unanswered{
		Cause: cmp.Or(c.ctx.Err(), cause),
		Then:  func(report func([]ratelimit.Result)) { t.whenAnswered(func() { report(c.outcome()) }) },
	}
}

func (t *roundTrip) isDone() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *roundTrip) whenAnswered(report func()) {
	t.mu.Lock()
	answered := t.answered
	if !answered {
		t.reports = append(t.reports, report)
	}
	t.mu.Unlock()
	if answered {
		report()
	}
}

// start lets no more calls join, and returns those that are still wanted, in order.
func (t *roundTrip) start() []*call {
	latest := t.latest.Swap(closed)
	calls := make([]*call, 0, min(t.load.Load(), fullLoad))
	for c := latest; c != nil; c = c.previous {
		if c.wanted() {
			c.patience = patience(c)
			calls = append(calls, c)
		} else {
			c.err = errAbandoned
		}
	}
	slices.Reverse(calls)
	return calls
}

// patience is worked out as late as can be, and only for a call that can be held.
func patience(c *call) time.Duration {
	for i := range c.charges {
		if c.charges[i].Limit.MaxDelay > 0 {
			return ratelimit.Patience(c.ctx)
		}
	}
	return 0
}

// finish reports the late answers, and then wakes the callers that still wait.
// In the other order those would find the late calls' costs counted twice: in
// their answer, and in the backlog.
func (t *roundTrip) finish() {
	t.mu.Lock()
	t.timer.Stop()
	t.answered = true
	t.mu.Unlock()
	for _, report := range t.reports {
		report()
	}
	close(t.done)
	t.notify()
}
