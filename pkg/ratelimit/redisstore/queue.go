package redisstore

import (
	"errors"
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
	// retryPause spaces out the attempts of a call that Redis turned away without running it.
	retryPause = 2 * time.Millisecond
)

// queue sends calls to one Redis, in order, one round trip at a time.
type queue struct {
	store *Store
	// master is the client of the shard's master on Redis Cluster, and otherwise nil.
	master atomic.Pointer[redis.Client]
	// waiting holds the round trips that have not started.
	waiting chan *roundTrip
	breaker breaker
	// Only the queue's goroutine uses packer and replayer.
	packer   *packer
	replayer replayer

	// newest is the round trip that calls try to join, or nil. addMu is held to add the next.
	newest atomic.Pointer[roundTrip]
	addMu  sync.Mutex
}

// startQueue returns a queue whose goroutine runs until the store is closed.
func (s *Store) startQueue(shard string) *queue {
	q := &queue{store: s, waiting: make(chan *roundTrip, maxWaiting), packer: newPacker()}
	q.breaker.store, q.breaker.shard = s, shard
	s.background.Go(q.run)
	return q
}

// enqueued is a call in its round trip, or else the error that kept it out of the queue.
type enqueued struct {
	queue     *queue
	call      *call
	roundTrip *roundTrip
	err       error
}

// enqueue adds a call to the next round trip that has room.
func (q *queue) enqueue(c *call) enqueued {
	if q.breaker.isOpen() {
		return enqueued{err: ratelimit.NotSent(ErrUnavailable, c.charges)}
	}
	rt := q.joinNewest(c)
	if rt == nil {
		rt = q.addRoundTrip(c)
	}
	if rt == nil {
		return enqueued{err: ratelimit.NotSent(ErrOverloaded, c.charges)}
	}
	return enqueued{queue: q, call: c, roundTrip: rt}
}

// joinNewest adds a call to the newest round trip and returns that, or returns nil if it cannot.
func (q *queue) joinNewest(c *call) *roundTrip {
	rt := q.newest.Load()
	if rt == nil {
		return nil
	}
	joined := rt.join(c)
	if !joined {
		return nil
	}
	return rt
}

// addRoundTrip returns a new round trip that holds the call, or nil if the queue is
// full. If another call has just added one, the call joins that.
func (q *queue) addRoundTrip(c *call) *roundTrip {
	q.addMu.Lock()
	defer q.addMu.Unlock()
	rt := q.joinNewest(c)
	if rt == nil && len(q.waiting) < maxWaiting {
		rt = newRoundTrip(c)
		q.newest.Store(rt)
		q.waiting <- rt
	}
	return rt
}

// await returns the call's results. While there is time, it enqueues the call again
// after an error that says that Redis did not run it, and soon will.
func (e enqueued) await() ([]ratelimit.Result, error) {
	for e.err == nil {
		c := e.call
		results, err := e.roundTrip.await(c)
		if err == nil {
			return results, nil
		}
		timeToRetry := time.Until(c.deadline) >= 2*retryPause
		if !e.roundTrip.isDone() || !timeToRetry {
			return nil, err
		}
		switch {
		case isSlotMoving(c.err) || redis.IsReadOnlyError(c.err):
			time.Sleep(retryPause)
		case errors.Is(c.err, errMustSplit) && haveOneTag(c.charges):
			// Only its batch had several tags. The next is packed by tag.
		case errors.Is(c.err, errFarClock):
			// The next batch has the windows around Redis's time.
		default:
			return nil, err
		}
		e = e.queue.enqueue(&call{ctx: c.ctx, charges: c.charges, marking: c.marking, deadline: c.deadline})
	}
	return nil, e.err
}

// run is the queue's goroutine.
func (q *queue) run() {
	for {
		select {
		case <-q.store.ctx.Done():
			return
		case rt := <-q.waiting:
			if calls := rt.start(); len(calls) > 0 {
				q.answer(calls)
			}
			rt.finish()
		}
	}
}

// answer makes one round trip, and gives each of its calls results or an error.
func (q *queue) answer(calls []*call) {
	if q.breaker.isOpen() {
		setError(calls, ErrUnavailable)
		return
	}
	callCount := len(calls)
	given := q.store.givenTimes()
	batches, spending := batchesOfMarks(calls, given)
	if len(spending) > 0 {
		batches = append(batches, q.store.batchesOf(spending, q.packer, given)...)
	}
	if len(batches) == 0 {
		return
	}
	start := time.Now()
	q.store.send(q.store.ctx, batches, q.master.Load())
	took := time.Since(start)

	// failure is an error that counts against Redis's health.
	var failure error
	var failedKey string
	for _, b := range batches {
		err := q.replayer.replay(b)
		if b.spansTags && redis.HasErrorPrefix(err, "CROSSSLOT") {
			q.store.endpoint.invalidate()
			err = errMustSplit
		}
		if now, isFar := farClock(err); isFar {
			q.packer.skew, err = now-ratelimit.TimeOf(time.Now()), errFarClock
		}
		setError(b.calls, err)
		healthy := err == nil || isSlotMoving(err) || errors.Is(err, errMustSplit) || errors.Is(err, errFarClock)
		if !healthy {
			failure, failedKey = err, b.keys[0]
		}
		b.release()
	}
	q.store.options.OnRoundTrip(callCount, took, failure)
	q.breaker.record(failure, failedKey)
}
