package redisstore

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// call is one request, or one part of a split request, on its way through a queue.
type call struct {
	ctx     context.Context
	charges []ratelimit.Charge
	// marking is set in place of charges for a call that sets marks.
	marking *marking
	// deadline is when the caller stops waiting, and abandoned is set once it has.
	deadline  time.Time
	abandoned atomic.Bool
	// previous is the call that joined the same round trip before this one.
	previous *call

	// The queue's goroutine owns these until the round trip is done.
	maxHold time.Duration
	floors  []ratelimit.Floor
	results []ratelimit.Result
	err     error
}

// size is how much of a round trip the call takes up.
func (c *call) size() int64 { return int64(max(1, len(c.charges))) }

// setError gives each call an error, which is nil if they were answered.
func setError(calls []*call, err error) {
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
	return model.UnknownResults(len(c.charges))
}

// worthSending reports whether the caller still waits, or the call must reach Redis anyway.
func (c *call) worthSending() bool {
	callerWaits := !c.abandoned.Load() && c.ctx.Err() == nil
	return callerWaits || slices.ContainsFunc(c.charges, isOwed)
}

// isOwed reports whether a charge is an undo, leases from an outage, or a cost that was already incurred.
func isOwed(c ratelimit.Charge) bool {
	incurred := c.Overdraft == ratelimit.AlwaysOverdraw && c.Cost > 0
	return c.Op == ratelimit.Undo || c.Op == ratelimit.AddLeases || incurred
}

// takeUp readies the call to be sent now. It adds the usage that Redis is presumed to lack, and works
// out how long the call can be delayed. That reads the clock, so it is skipped unless a limit can delay it.
func (c *call) takeUp() {
	c.charges = step.Presume(c.ctx, c.charges)
	for i := range c.charges {
		if c.charges[i].Limit.MaxDelay > 0 {
			c.maxHold = step.MaxHold(c.ctx)
			return
		}
	}
}
