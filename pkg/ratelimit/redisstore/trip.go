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

// call is one request on its way through a lane.
type call struct {
	ctx     context.Context
	charges []ratelimit.Charge
	giveUp  time.Time
	// abandoned is set once the caller has stopped waiting.
	abandoned atomic.Bool

	// The lane owns these until the trip is done.
	patience time.Duration
	results  []ratelimit.Result
	err      error
}

func fail(calls []*call, err error) {
	for _, c := range calls {
		c.err = err
	}
}

// trip is the calls that share a round trip. They also share a timer, because
// one each would cost more than all the rest of their wait.
type trip struct {
	calls []*call
	load  int
	// alarm rings at giveUp, the earliest of the calls'.
	alarm  *time.Timer
	giveUp time.Time
	// stir closes stirred, when the alarm rings or the trip is done.
	stir          func()
	stirred, done chan struct{}
}

func newTrip(giveUp time.Time) *trip {
	t := &trip{giveUp: giveUp, stirred: make(chan struct{}), done: make(chan struct{})}
	t.stir = sync.OnceFunc(func() { close(t.stirred) })
	t.alarm = time.AfterFunc(time.Until(giveUp), t.stir)
	return t
}

func (t *trip) add(c *call) {
	t.calls, t.load = append(t.calls, c), t.load+len(c.charges)
	if c.giveUp.Before(t.giveUp) {
		t.giveUp = c.giveUp
		t.alarm.Reset(time.Until(c.giveUp))
	}
}

// await returns a call's answer, if it comes in time.
func (t *trip) await(c *call) ([]ratelimit.Result, error) {
	if <-t.stirred; !t.isDone() {
		select {
		case <-t.done:
		case <-time.After(time.Until(c.giveUp)):
		case <-c.ctx.Done():
		}
	}
	// On a busy machine the time may be up as well, and the answer is better.
	if t.isDone() {
		return c.results, c.err
	}
	c.abandoned.Store(true)
	return nil, cmp.Or(c.ctx.Err(), ErrTimeout)
}

func (t *trip) isDone() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// depart returns the calls that are still wanted. An undo is owed whether or
// not anyone waits for it.
func (t *trip) depart() []*call {
	return slices.DeleteFunc(t.calls, func(c *call) bool {
		c.patience, c.err = patience(c), c.ctx.Err()
		return c.err != nil || c.abandoned.Load() && c.charges[0].Op != ratelimit.Undo
	})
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

func (t *trip) end() {
	t.alarm.Stop()
	close(t.done)
	t.stir()
}
