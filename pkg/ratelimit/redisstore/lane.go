package redisstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// maxQueued bounds the calls that wait for a lane, and so the memory that a
	// hung Redis can tie up.
	maxQueued = 16384
	// fullLoad is the number of charges at which a round trip stops taking
	// calls. It keeps one script to a few milliseconds of Redis's time.
	fullLoad = 1000
	// retryPause spaces out the attempts of a call that Redis turned away unrun.
	retryPause = 2 * time.Millisecond
)

// call is one request on its way through a lane.
type call struct {
	charges  []ratelimit.Charge
	deadline context.Context // the caller's, for how long an answer can be held
	// abandoned is set once the caller has stopped waiting.
	abandoned atomic.Bool

	// The lane owns these until it closes done.
	patience time.Duration
	results  []ratelimit.Result
	err      error
	done     chan struct{}
}

// lane carries calls to one Redis, one round trip at a time.
type lane struct {
	store   *Store
	queue   chan *call
	breaker breaker
	packer  *packer
}

func (s *Store) openLane(shard string) *lane {
	l := &lane{store: s, queue: make(chan *call, maxQueued), packer: newPacker()}
	l.breaker.store, l.breaker.shard = s, shard
	s.lanes.Go(l.run)
	return l
}

// spend sends charges, again if Redis says that it did not run them and soon will.
func (l *lane) spend(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ([]ratelimit.Result, error) {
	for {
		results, err := l.attempt(ctx, charges, giveUp)
		if err == nil || !moving(err) && !redis.IsReadOnlyError(err) || time.Until(giveUp) < 2*retryPause {
			return results, err
		}
		time.Sleep(retryPause)
	}
}

// moving reports whether a healthy Redis turned a command away because its
// slot is on the move.
func moving(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked || redis.IsTryAgainError(err)
}

func (l *lane) attempt(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ([]ratelimit.Result, error) {
	if l.breaker.isOpen() {
		return nil, ErrUnavailable
	}
	c := &call{charges: charges, deadline: ctx, done: make(chan struct{})}
	select {
	case l.queue <- c:
	default:
		return nil, ErrOverloaded
	}
	timer := time.NewTimer(time.Until(giveUp))
	defer timer.Stop()
	err := ErrTimeout
	select {
	case <-c.done:
		return c.results, c.err
	case <-timer.C:
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case <-c.done: // on a busy machine both may be ready, and the answer is better
		return c.results, c.err
	default:
		c.abandoned.Store(true)
		return nil, err
	}
}

func (l *lane) run() {
	var calls []*call
	for {
		select {
		case <-l.store.ctx.Done():
			return
		case first := <-l.queue:
			if calls = l.gather(calls[:0], first); len(calls) > 0 {
				l.carry(calls)
			}
			clear(calls)
		}
	}
}

// gather takes what is queued, up to a full load, without waiting for more.
func (l *lane) gather(calls []*call, next *call) []*call {
	for load := 0; ; {
		// An undo is owed whether or not anyone waits for it.
		if !next.abandoned.Load() || next.charges[0].Op == ratelimit.Undo {
			next.patience = patience(next)
			calls, load = append(calls, next), load+len(next.charges)
		}
		if load >= fullLoad || len(l.queue) == 0 {
			return calls
		}
		next = <-l.queue
	}
}

// patience is worked out as late as can be, and only for a call that can be held.
func patience(c *call) time.Duration {
	for i := range c.charges {
		if c.charges[i].Limit.MaxDelay > 0 {
			return ratelimit.Patience(c.deadline)
		}
	}
	return 0
}

// carry makes one round trip and answers its calls.
func (l *lane) carry(calls []*call) {
	if l.breaker.isOpen() {
		finish(calls, ErrUnavailable)
		return
	}
	groups := [][]*call{calls}
	if l.store.cluster != nil {
		groups = byTag(calls)
	}
	batches := make([]*batch, len(groups))
	for i, group := range groups {
		batches[i] = l.packer.pack(group)
	}

	start := time.Now()
	l.send(batches)
	took := time.Since(start)

	var failure error
	for _, b := range batches {
		err := b.replay()
		if err != nil && !moving(err) {
			failure = err
		}
		finish(b.calls, err)
	}
	l.store.options.OnRoundTrip(len(calls), took, failure)
	l.breaker.record(failure, batches[0].keys[0])
}

// send runs the batches. Redis forgets scripts on a restart, a failover or
// SCRIPT FLUSH; a batch that met that has not run, and goes again with the text.
func (l *lane) send(batches []*batch) {
	ctx, cancel := context.WithTimeout(l.store.ctx, RoundTripTimeout(l.store.options.Timeout))
	defer cancel()
	l.exec(ctx, batches, false)
	var unrun []*batch
	for _, b := range batches {
		if err := b.cmd.Err(); errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT") {
			unrun = append(unrun, b)
		}
	}
	if len(unrun) > 0 {
		l.exec(ctx, unrun, true)
	}
}

// exec leaves each batch's reply or error in its command.
func (l *lane) exec(ctx context.Context, batches []*batch, withText bool) {
	if len(batches) == 1 {
		_ = l.store.client.Process(ctx, batches[0].command(ctx, l.store, withText))
		return
	}
	pipe := l.store.client.Pipeline()
	for _, b := range batches {
		_ = pipe.Process(ctx, b.command(ctx, l.store, withText))
	}
	_, _ = pipe.Exec(ctx)
}

func finish(calls []*call, err error) {
	for _, c := range calls {
		c.err = err
		close(c.done)
	}
}
