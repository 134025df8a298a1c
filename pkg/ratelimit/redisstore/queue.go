package redisstore

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// maxWaiting bounds the round trips that wait in a queue, and so the memory
	// that a hung Redis can tie up.
	maxWaiting = 64
	// fullLoad is the number of charges at which a round trip stops taking calls.
	// It keeps one script to a few milliseconds of Redis's time.
	fullLoad = 1000
	// retryPause spaces out the attempts of a call that Redis turned away unrun.
	retryPause = 2 * time.Millisecond
)

// queue carries calls to one Redis, in order, one round trip at a time.
type queue struct {
	store *Store
	// master is the shard's, on Redis Cluster.
	master   atomic.Pointer[redis.Client]
	waiting  chan *roundTrip
	breaker  breaker
	packer   *packer
	replayer replayer

	// filling is the latest round trip, or nil. opening is held to begin the next.
	filling atomic.Pointer[roundTrip]
	opening sync.Mutex
}

func (s *Store) openQueue(shard string) *queue {
	q := &queue{store: s, waiting: make(chan *roundTrip, maxWaiting), packer: newPacker()}
	q.breaker.store, q.breaker.shard = s, shard
	s.background.Go(q.run)
	return q
}

// ticket is a call that has been enqueued, or else why it was not.
type ticket struct {
	queue *queue
	call  *call
	trip  *roundTrip
	err   error
}

// enqueue adds a call to the next round trip that has room.
func (q *queue) enqueue(ctx context.Context, charges []ratelimit.Charge, giveUp time.Time) ticket {
	if q.breaker.isOpen() {
		return ticket{err: ratelimit.NotSent(ErrUnavailable, charges)}
	}
	c := &call{ctx: ctx, charges: charges, giveUp: giveUp}
	t := q.joinLatest(c)
	if t == nil {
		t = q.joinNext(c)
	}
	if t == nil {
		return ticket{err: ratelimit.NotSent(ErrOverloaded, charges)}
	}
	return ticket{queue: q, call: c, trip: t}
}

// joinLatest returns the latest round trip if the call could join it.
func (q *queue) joinLatest(c *call) *roundTrip {
	if t := q.filling.Load(); t != nil && t.join(c) {
		return t
	}
	return nil
}

// joinNext begins a round trip for the call, unless another call just has or the queue is full.
func (q *queue) joinNext(c *call) *roundTrip {
	q.opening.Lock()
	defer q.opening.Unlock()
	t := q.joinLatest(c)
	if t == nil && len(q.waiting) < maxWaiting {
		t = newRoundTrip(c)
		q.filling.Store(t)
		q.waiting <- t
	}
	return t
}

// await returns the call's answer. It enqueues the call again if Redis says that it did not run it and soon will.
func (t ticket) await() ([]ratelimit.Result, error) {
	for t.err == nil {
		c := t.call
		results, err := t.trip.await(c)
		if err == nil || !t.trip.isDone() || time.Until(c.giveUp) < 2*retryPause {
			return results, err
		}
		switch {
		case moving(c.err) || redis.IsReadOnlyError(c.err):
			time.Sleep(retryPause)
		case errors.Is(c.err, errMustSplit) && oneTag(c.charges): // it shared a script with other tags
		default:
			return nil, err
		}
		t = t.queue.enqueue(c.ctx, c.charges, c.giveUp)
	}
	return nil, t.err
}

func (q *queue) run() {
	// busy is set if the last round trip was shared, and none was full.
	for busy := false; ; {
		select {
		case <-q.store.ctx.Done():
			return
		case t := <-q.waiting:
			if busy {
				// Calls that are about to be enqueued can then share this round trip.
				runtime.Gosched()
			}
			calls := t.start()
			busy = len(calls) > 1 && len(q.waiting) == 0
			if len(calls) > 0 {
				q.carry(calls)
			}
			t.finish()
		}
	}
}

// carry makes one round trip and answers its calls.
func (q *queue) carry(calls []*call) {
	if q.breaker.isOpen() {
		fail(calls, ErrUnavailable)
		return
	}
	batches := q.store.batchesOf(calls, q.packer)
	if len(batches) == 0 {
		return
	}
	start := time.Now()
	q.store.send(q.store.ctx, batches, q.master.Load())
	took := time.Since(start)

	var failure error
	failedKey := batches[0].firsts[0].Key
	for _, b := range batches {
		err := q.replayer.replay(b)
		if b.spansTags && redis.HasErrorPrefix(err, "CROSSSLOT") {
			q.store.endpoint.forget()
			err = errMustSplit
		}
		if err != nil && !moving(err) && !errors.Is(err, errMustSplit) {
			failure, failedKey = err, b.firsts[0].Key
		}
		fail(b.calls, err)
	}
	q.store.options.OnRoundTrip(len(calls), took, failure)
	q.breaker.record(failure, failedKey)
}
