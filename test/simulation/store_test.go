package simulation

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// standbyCount is how often the store can be rolled back before it is next emptied.
const standbyCount = 2

// sharedStore stands in for Redis. Its standbys get every call too, unless they are cut off.
type sharedStore struct {
	clock clock.Clock
	// mu is for a flush of the backlog, which sends several keys at once.
	mu       sync.Mutex
	primary  *ratelimit.Memory
	standbys []*ratelimit.Memory
	isCutOff bool
	// mayLackCounts is set once it may have less than the ledger says that it has counted.
	mayLackCounts bool
}

func (s *sharedStore) empty() {
	s.standbys, s.isCutOff = nil, false
	for range standbyCount + 1 {
		s.standbys = append(s.standbys, ratelimit.NewMemory(ratelimit.MemoryOptions{MaxKeys: maxKeys, Clock: s.clock}))
	}
	s.failOver()
}

// failOver goes on with what a standby has.
func (s *sharedStore) failOver() {
	s.primary, s.standbys, s.isCutOff = s.standbys[0], s.standbys[1:], false
}

// apply carries out charges. from is the call that they are for, or nil.
func (s *sharedStore) apply(charges []ratelimit.Charge, from *call) ([]ratelimit.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isCutOff {
		for _, standby := range s.standbys {
			_, _ = standby.Spend(context.Background(), charges) // the primary gives the same error
		}
	}
	results, err := s.primary.Spend(context.Background(), charges)
	isMark := func(c ratelimit.Charge) bool { return c.Limit.Algorithm == ratelimit.Once }
	if from != nil && err == nil && !isMark(charges[0]) {
		from.reachedStore(slices.ContainsFunc(results, func(r ratelimit.Result) bool { return r.Charged }))
	}
	return results, err
}

// condition is what becomes of the calls on a link.
type condition string

const (
	up           condition = "up"
	away         condition = "away"
	callsLate    condition = "delivering calls late"
	answersLate  condition = "delivering answers late"
	losesCalls   condition = "losing calls"
	losesAnswers condition = "losing answers"
)

var (
	troubles    = []condition{away, away, callsLate, answersLate, losesCalls, losesAnswers}
	errNoAnswer = errors.New("the store did not answer")
)

// link is one replica's connection to the store.
type link struct {
	store     *sharedStore
	condition condition

	mu sync.Mutex
	// late has what is still on its way, in order.
	late []func()
}

// Spend implements [ratelimit.Store]. A call of the traffic pauses on its way there and on its way back.
func (l *link) Spend(ctx context.Context, charges []ratelimit.Charge) ([]ratelimit.Result, error) {
	from := callOf(ctx)
	if from == nil {
		return l.carry(charges, nil)
	}
	from.pause()
	defer from.pause()
	if l.condition != up {
		from.troubles = append(from.troubles, l.condition)
	}
	return l.carry(charges, from)
}

func (l *link) carry(charges []ratelimit.Charge, from *call) ([]ratelimit.Result, error) {
	switch l.condition {
	case up:
		return l.store.apply(charges, from)
	case away:
		return nil, ratelimit.NotSent(errNoAnswer, charges)
	case callsLate:
		copies := copyCharges(charges)
		return nil, l.answerLate(func() []ratelimit.Result { return l.outcome(copies, from) })
	case answersLate:
		outcome := l.outcome(charges, from)
		return nil, l.answerLate(func() []ratelimit.Result { return outcome })
	case losesAnswers:
		l.outcome(charges, from)
	}
	return nil, errNoAnswer
}

// outcome applies charges whose sender no longer waits. Invalid ones change nothing.
func (l *link) outcome(charges []ratelimit.Charge, from *call) []ratelimit.Result {
	results, err := l.store.apply(charges, from)
	if err != nil {
		return make([]ratelimit.Result, len(charges))
	}
	return results
}

// answerLate returns the error of a call whose outcome is known only after [link.catchUp].
func (l *link) answerLate(find func() []ratelimit.Result) error {
	var outcome []ratelimit.Result
	var waiting []func([]ratelimit.Result)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.late = append(l.late, func() {
		outcome = find()
		for _, report := range waiting {
			report(outcome)
		}
	})
	return &ratelimit.Unanswered{Cause: errNoAnswer, Then: func(report func([]ratelimit.Result)) {
		if outcome == nil {
			waiting = append(waiting, report)
		} else {
			report(outcome)
		}
	}}
}

// catchUp delivers what is late.
func (l *link) catchUp() {
	late := l.late
	l.late = nil
	for _, deliver := range late {
		deliver()
		awaitGoroutines()
	}
}
