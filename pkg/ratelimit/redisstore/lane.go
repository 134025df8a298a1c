package redisstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

const (
	// maxTrips bounds the trips that wait for a lane, and so the memory that a
	// hung Redis can tie up.
	maxTrips = 16
	// fullLoad is the number of charges at which a trip stops taking calls. It
	// keeps one script to a few milliseconds of Redis's time.
	fullLoad = 1000
	// retryPause spaces out the attempts of a call that Redis turned away unrun.
	retryPause = 2 * time.Millisecond
)

// lane carries calls to one Redis, one round trip at a time.
type lane struct {
	store   *Store
	trips   chan *trip
	breaker breaker
	packer  *packer

	mu sync.Mutex
	// boarding is the last of trips, until the lane takes it up.
	boarding *trip
}

func (s *Store) openLane(shard string) *lane {
	l := &lane{store: s, trips: make(chan *trip, maxTrips), packer: newPacker()}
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
	c := &call{ctx: ctx, charges: charges, giveUp: giveUp}
	t := l.board(c)
	if t == nil {
		return nil, ErrOverloaded
	}
	return t.await(c)
}

// board puts a call on the next trip that has room, or returns nil.
func (l *lane) board(c *call) *trip {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.boarding == nil || l.boarding.load >= fullLoad {
		if len(l.trips) == maxTrips {
			return nil
		}
		l.boarding = newTrip(c.giveUp)
		l.trips <- l.boarding
	}
	l.boarding.add(c)
	return l.boarding
}

func (l *lane) run() {
	for {
		select {
		case <-l.store.ctx.Done():
			return
		case t := <-l.trips:
			l.mu.Lock()
			if l.boarding == t {
				l.boarding = nil
			}
			l.mu.Unlock()
			if calls := t.depart(); len(calls) > 0 {
				l.carry(calls)
			}
			t.end()
		}
	}
}

// carry makes one round trip and answers its calls.
func (l *lane) carry(calls []*call) {
	if l.breaker.isOpen() {
		fail(calls, ErrUnavailable)
		return
	}
	groups := [][]*call{calls}
	if l.store.cluster != nil {
		groups = byTag(calls)
	}
	batches := make([]*batch, len(groups))
	for i, group := range groups {
		batches[i] = l.packer.pack(group, l.store.testTime())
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
		if err != nil {
			fail(b.calls, err)
		}
	}
	l.store.options.OnRoundTrip(len(calls), took, failure)
	l.breaker.record(failure, batches[0].firsts[0].Key)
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
