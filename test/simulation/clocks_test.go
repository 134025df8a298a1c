package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/tollgate-rls/tollgate/internal/platform/clocks"
)

// jump is the one clock that is wrong. Its zero value is none.
type jump struct {
	source clocks.Source
	// on is the replica, if the clock is a machine's.
	on *replica
	by time.Duration
}

// jumpClock makes one clock wrong, until the scene ends or another jumps. If one is wrong already, it mends that.
func (s *story) jumpClock() {
	if s.jump != (jump{}) {
		s.mendClock()
		return
	}
	// A link checks the clock only as it takes a call, so none may be on its way. A late answer can send another.
	for _, r := range s.replicas {
		for len(r.link.late) > 0 {
			r.link.catchUp()
		}
	}
	s.jump = jump{
		source: pick(s, []clocks.Source{clocks.Machine, clocks.Redis, clocks.Database}),
		by:     pick(s, []time.Duration{2 * time.Hour, 40 * oneDay, 3 * 365 * oneDay, -40 * oneDay}),
	}
	if s.jump.source == clocks.Machine {
		s.jump.on = pick(s, s.replicas)
	}
	s.tracef("the clock of one %s jumps by %s", s.jump.source, s.jump.by)
}

// mendClock also lets each replica read the clocks, as it does many times before another goes wrong.
func (s *story) mendClock() {
	if s.jump == (jump{}) {
		return
	}
	s.tracef("the clock is right again")
	s.jump = jump{}
	for _, r := range s.replicas {
		r.time.Report(clocks.Redis, s.now())
		r.time.Report(clocks.Database, s.now())
	}
}

// shownBy returns the time on a clock. on is nil unless that is a machine's.
func (s *story) shownBy(source clocks.Source, on *replica) time.Time {
	if s.jump.source == source && s.jump.on == on {
		return s.now().Add(s.jump.by)
	}
	return s.now()
}

// beat has a replica read the store's clock, as its heartbeat does.
func (s *story) beat(r *replica) {
	if r.link.condition == up {
		r.time.Report(clocks.Redis, s.shownBy(clocks.Redis, nil))
	}
}

// memorySpool stands in for the spool in Redis.
type memorySpool struct{ items [][]byte }

func (*memorySpool) String() string { return "memory" }

func (m *memorySpool) Put(_ context.Context, _ string, item []byte) error {
	m.items = append(m.items, item)
	return nil
}

// Drain passes each item twice, as happens when two replicas drain at once.
func (m *memorySpool) Drain(_ context.Context, _ string, each func([]byte) error) error {
	for ; len(m.items) > 0; m.items = m.items[1:] {
		if err := errors.Join(each(m.items[0]), each(m.items[0])); err != nil {
			return err
		}
	}
	return nil
}
