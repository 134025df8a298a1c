package webhooks

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// attemptTimeout is how long the receiver has for one event.
	attemptTimeout = 15 * time.Second
	// pollInterval is how often a sender looks for deliveries while no attempt ends.
	pollInterval = 500 * time.Millisecond
	// gatherTime is the longest that an outcome waits for others to share its transaction.
	gatherTime = 20 * time.Millisecond
	// stopTime is how long a sender that stops waits for replies.
	stopTime = 2 * time.Second
	// lastWriteTime is how long it then waits for the database.
	lastWriteTime = 2 * time.Second
)

// Sender delivers an outbox's events. Each replica runs one.
type Sender struct {
	outbox   *Outbox
	receiver *Receiver
	log      *slog.Logger
	// The constants of these names, which tests change.
	attemptTimeout, pollInterval, countInterval, lastWriteTime time.Duration

	// What [Sender.Stats] returns.
	delivered, errors atomic.Uint64
	counts            atomic.Pointer[Counts]
	gone              atomic.Bool

	// ended gets the outcome of each attempt. It has room for all that can be in flight.
	ended chan outcome

	// The rest belongs to the goroutine of [Sender.Run].
	throttle throttle
	inFlight int
	// unrecorded are the outcomes that the database does not have yet.
	unrecorded []outcome
	// These keep each kind of warning to one a minute.
	receiverWarning, databaseWarning rate.Sometimes
}

// NewSender returns a sender that does nothing until [Sender.Run] is called.
func NewSender(outbox *Outbox, receiver *Receiver, log *slog.Logger) *Sender {
	s := &Sender{
		outbox: outbox, receiver: receiver, log: log,
		attemptTimeout: attemptTimeout, pollInterval: pollInterval, countInterval: countInterval, lastWriteTime: lastWriteTime,
		ended:           make(chan outcome, maxInFlight),
		throttle:        newThrottle(),
		receiverWarning: rate.Sometimes{Interval: time.Minute},
		databaseWarning: rate.Sometimes{Interval: time.Minute},
	}
	s.counts.Store(&Counts{})
	return s
}

// Stats are a sender's figures.
type Stats struct {
	// Delivered and Errors count this sender's attempts.
	Delivered, Errors uint64
	// Counts are those of the whole outbox, as last read.
	Counts
	// Gone is set if the receiver has answered 410, so that no replica sends to it.
	Gone bool
}

// Stats returns the figures, without asking the database.
func (s *Sender) Stats() Stats {
	return Stats{Delivered: s.delivered.Load(), Errors: s.errors.Load(), Counts: *s.counts.Load(), Gone: s.gone.Load()}
}

// Run delivers events until ctx ends. The database must be migrated, and stay open until Run returns.
func (s *Sender) Run(ctx context.Context) {
	var counting sync.WaitGroup
	counting.Go(func() { s.keepUp(ctx) })
	defer counting.Wait()
	defer s.receiver.transport.CloseIdleConnections()

	// Work that is under way gets stopTime more, so that a restart seldom sends an event twice.
	working, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, interrupt) })

	for ctx.Err() == nil {
		began := time.Now()
		if err := s.recordAndSend(working); err != nil {
			s.databaseWarning.Do(func() { s.log.Warn("webhooks wait for the database", "cause", err) })
		}
		// SQLite has one lock, so other writers get it for as long as the sender has had it.
		othersTurn := time.After(min(time.Since(began), pollInterval))
		s.awaitOutcomes(ctx)
		<-othersTurn
	}
	s.finish(context.WithoutCancel(ctx))
}

// recordAndSend stores the outcomes so far, and starts as many attempts as the throttle allows.
func (s *Sender) recordAndSend(ctx context.Context) error {
	room := s.throttle.room(time.Now(), s.inFlight)
	if len(s.unrecorded) == 0 {
		if room == 0 {
			return nil
		}
		due, err := s.outbox.anyDue(ctx, s.receiver.id)
		if err != nil || !due {
			return err
		}
	}
	claims, err := s.outbox.recordAndClaim(ctx, s.receiver.id, s.unrecorded, room)
	if err != nil {
		return err
	}
	s.unrecorded = nil
	s.inFlight += len(claims)
	for _, c := range claims {
		go func() { s.ended <- s.attempt(ctx, c) }()
	}
	return nil
}

// attempt posts one event.
func (s *Sender) attempt(ctx context.Context, c claim) outcome {
	limited, cancel := context.WithTimeout(ctx, s.attemptTimeout)
	defer cancel()
	why := s.receiver.post(limited, c.ID, c.Body)
	return outcome{claim: c, failure: why, interrupted: why != nil && ctx.Err() != nil}
}

// awaitOutcomes waits until some attempts have ended, or it is time to look for deliveries again.
func (s *Sender) awaitOutcomes(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(s.pollInterval):
	case first := <-s.ended:
		s.collect(first)
		s.gatherOutcomes()
	}
}

// gatherOutcomes waits until all attempts have ended, or gatherTime has passed.
func (s *Sender) gatherOutcomes() {
	for timeUp := time.After(gatherTime); s.inFlight > 0; {
		select {
		case o := <-s.ended:
			s.collect(o)
		case <-timeUp:
			return
		}
	}
}

// collect takes note of an attempt that has ended.
func (s *Sender) collect(o outcome) {
	s.inFlight--
	s.unrecorded = append(s.unrecorded, o)
	switch {
	case o.failure == nil:
		s.delivered.Add(1)
		s.throttle.succeeded()
	case !o.interrupted:
		s.errors.Add(1)
		s.throttle.failed(time.Now(), o.failure)
		s.receiverWarning.Do(func() {
			s.log.Warn("a webhook was not delivered; tollgate webhooks list shows all such", "id", o.ID, "cause", o.failure.reason)
		})
	}
}

// finish waits for the attempts in flight, and records all outcomes.
func (s *Sender) finish(ctx context.Context) {
	for s.inFlight > 0 {
		s.collect(<-s.ended)
	}
	if len(s.unrecorded) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.lastWriteTime)
	defer cancel()
	if _, err := s.outbox.recordAndClaim(ctx, s.receiver.id, s.unrecorded, 0); err != nil {
		s.log.Warn("the last webhooks were not recorded, so they will be sent again", "count", len(s.unrecorded), "cause", err)
	}
}
