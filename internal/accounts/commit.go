package accounts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

const (
	// commitWait is how long a change waits for other writers.
	commitWait = 20 * time.Second
	// slack is how many entries or superseded records are not worth compacting.
	slack = 10_000
)

// scope is one domain's rules and records.
type scope struct {
	name string
	// rules are empty for a domain that has only records left.
	rules *descriptors.Domain
	*domain
}

func (r *Registry) scope(name string) (scope, error) {
	rules := r.options.Rules()
	s := scope{name: name, rules: rules.Domain(name), domain: r.state.domain(name)}
	if s.rules == nil && s.domain == emptyDomain {
		return s, unknown(NotFound, "domain", name, rules.DomainNames())
	}
	if s.rules == nil {
		s.rules = &descriptors.Domain{Name: name}
	}
	return s, nil
}

// view runs read on a domain that does not change meanwhile.
func view[T any](r *Registry, name string, read func(scope) (T, error)) (none T, err error) {
	if !r.Loaded() {
		return none, errNotLoaded
	}
	r.state.mu.RLock()
	defer r.state.mu.RUnlock()
	s, err := r.scope(name)
	if err != nil {
		return none, err
	}
	return read(s)
}

// change is the records that one call adds.
type change struct {
	scope
	stamp stamp
	out   batch
	// remembered are the tiers whose stored copy has been checked.
	remembered []*descriptors.Tier
}

func (c *change) now() seconds { return secondsOf(c.stamp.time()) }

func newEvent(at stamp, action, domain, subject string, before, after json.RawMessage) Event {
	return Event{
		ID: fmt.Sprintf("%014x%08x", int64(at), rand.Uint32()), At: at.time().Truncate(time.Second),
		Action: action, Domain: domain, Subject: subject, Before: before, After: after,
	}
}

func (c *change) audit(action, subject string, before, after json.RawMessage) {
	c.out.Events = append(c.out.Events, newEvent(c.stamp, action, c.name, subject, before, after))
}

func asJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // only for this package's types, which always marshal
	return text
}

// update commits what plan adds to a domain.
func update[T any](ctx context.Context, r *Registry, name string, plan func(*change) (T, error)) (result T, err error) {
	err = r.commit(ctx, func(at stamp) ([]*batch, error) {
		s, err := r.scope(name)
		if err != nil {
			return nil, err
		}
		c := &change{scope: s, stamp: at, out: batch{Domain: name}}
		if result, err = plan(c); err != nil || c.out.size() == 0 {
			return nil, err
		}
		return []*batch{&c.out}, nil
	})
	return result, err
}

// commit plans a change on the latest records and writes it, again from the
// start if another replica wrote first. The change is in memory when it returns.
func (r *Registry) commit(ctx context.Context, plan func(stamp) ([]*batch, error)) error {
	waiting, cancel := context.WithTimeout(ctx, commitWait)
	defer cancel()
	// Once begun, a write is seen through even if the caller hangs up.
	ctx = context.WithoutCancel(ctx)
	var refusal error
	var sent []*batch
	attempt := func() error {
		if err := r.catchUp(ctx); err != nil || r.landed(sent) {
			return err
		}
		sent, refusal = plan(max(stamp(time.Now().UnixMicro()), r.state.clock+1))
		if refusal != nil || len(sent) == 0 {
			return nil
		}
		err := r.write(ctx, sent)
		if err != nil && !errors.Is(err, journal.ErrConflict) && r.catchUp(ctx) == nil && r.landed(sent) {
			return nil
		}
		return err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		switch err := r.inTurn(waiting, attempt); {
		case err == nil:
			return refusal
		case !errors.Is(err, journal.ErrConflict) || waiting.Err() != nil:
			return unconfirmed(r.options.Journal.String(), err)
		}
		time.Sleep(rand.N(pause))
	}
}

// landed reports whether a write whose reply was lost took effect.
func (r *Registry) landed(sent []*batch) bool {
	if len(sent) == 0 {
		return false
	}
	events := sent[len(sent)-1].Events
	if len(events) == 0 {
		return false
	}
	_, found := findEvent(r.state.events, events[len(events)-1].ID)
	return found
}

func encode(b *batch) []byte {
	entry, _ := cbor.Marshal(b) // a batch always marshals
	return entry
}

func (r *Registry) write(ctx context.Context, batches []*batch) error {
	if len(batches) > 1 || batches[0].size() > batchSize {
		// Too large for one command, so it goes in with a new journal, all at once.
		if err := r.replace(ctx, r.head, batches); err != nil {
			return err
		}
	} else {
		next := journal.Head{
			Generation: r.head.Generation, Entries: r.head.Entries + 1,
			Records: r.head.Records + batches[0].size(), Sum: r.state.sumWith(batches),
		}
		if err := r.options.Journal.Append(ctx, r.head, next, encode(batches[0])); err != nil {
			return err
		}
		r.head = next
	}
	for _, b := range batches {
		for part := range b.parts() {
			r.state.merge(part)
		}
	}
	r.wrote = true
	return nil
}

// replace writes a new journal of all that is in memory, and then extra.
func (r *Registry) replace(ctx context.Context, old journal.Head, extra []*batch) error {
	next := journal.Head{Generation: rand.Uint64(), Sum: r.state.sumWith(extra)}
	entries := func(yield func([]byte) bool) {
		more := true
		send := func(b *batch) bool {
			next.Entries, next.Records = next.Entries+1, next.Records+b.size()
			more = yield(encode(b))
			return more
		}
		r.state.snapshot()(send)
		for i := 0; more && i < len(extra); i++ {
			extra[i].parts()(send)
		}
	}
	if err := r.options.Journal.Replace(ctx, old, entries, func() journal.Head { return next }); err != nil {
		return err
	}
	r.head = next
	return nil
}

// compact drops superseded records from the journal, so that it stays quick to
// load. The replica that wrote last does it.
func (r *Registry) compact(ctx context.Context) {
	_ = r.inTurn(ctx, func() error {
		records := r.state.tally.records
		if !r.wrote || r.head.Entries <= records/batchSize+slack && r.head.Records <= 2*records+slack {
			return nil
		}
		r.wrote = false // after a failure, the next change tries again
		if err := r.replace(ctx, r.head, nil); err != nil && !errors.Is(err, journal.ErrConflict) {
			r.options.Log.Warn("cannot compact the accounts", "store", r.options.Journal, "cause", err)
		}
		return nil
	})
}
