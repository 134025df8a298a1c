package redisstore

import (
	"context"
	"crypto/rand"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// One address may be a plain Redis, a service that refuses a script across
// slots, or a proxy that sends it to its first key's node and says nothing.
// Only on the first may a script span hash tags, and only trying tells them apart.

const (
	// checkedTags is enough that no proxy keeps them all on one node by chance.
	checkedTags = 64
	// recheckInterval is for a proxy that gains nodes and keeps its connections.
	recheckInterval = 30 * time.Second
)

// endpoint is what is known of the address. A new connection may lead somewhere
// else, so each one makes that unknown again. It is a [redis.Hook] to hear of them.
type endpoint struct {
	// connection numbers the dials, from 1.
	connection atomic.Uint64
	// whole is the connection at which all tags were found in one place, or 0.
	whole atomic.Uint64
	// split is set if the latest check found that a script may not span hash tags.
	split atomic.Bool
	// changed wakes the goroutine that checks.
	changed chan struct{}
}

// mayMixTags reports whether a script may span hash tags, as of a connection.
func (e *endpoint) mayMixTags() (connection uint64, may bool) {
	connection = e.connection.Load()
	return connection, connection == e.whole.Load()
}

func (e *endpoint) forget() {
	e.connection.Add(1)
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

func (e *endpoint) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, dialError{err}
		}
		e.forget()
		return conn, nil
	}
}

func (*endpoint) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*endpoint) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// whileWhole is the argument of a script that spans hash tags. go-redis asks for
// its bytes only once it has a connection, so it can stop the script from going
// down one that was dialled for it and has not been checked.
type whileWhole struct {
	batch    *batch
	endpoint *endpoint
}

func (w whileWhole) MarshalBinary() ([]byte, error) {
	if w.endpoint.connection.Load() != w.batch.connection {
		return nil, errMustSplit
	}
	return w.batch.packed, nil
}

// Split reports whether each script has one hash tag. A request with several is
// then charged in parts, so results may show usage that is about to be given back.
func (s *Store) Split() bool {
	_, mayMix := s.endpoint.mayMixTags()
	return !mayMix
}

// Check finds out, with the real script, whether the endpoint runs it and
// whether it may span hash tags. The store checks by itself after each new connection.
func (s *Store) Check(ctx context.Context) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	return s.check(ctx)
}

func (s *Store) check(ctx context.Context) error {
	e := &s.endpoint
	// The check may itself need new connections, and is then made again.
	const attempts = 4
	for range attempts {
		connection := e.connection.Load()
		whole, err := s.findsAllTags(ctx)
		if err != nil || s.cluster != nil {
			return err
		}
		e.split.Store(!whole)
		if whole {
			e.whole.Store(connection)
		} else {
			e.whole.Store(0)
		}
		s.checked = connection
		if connection == e.connection.Load() {
			break
		}
	}
	return nil
}

// checkLimit is a bucket of 1 that stays empty for longer than a check takes.
var checkLimit = ratelimit.Limit{Size: 1, PerSecond: 0.1}

// findsAllTags spends from a bucket under each of many tags in one script, and
// then looks for each with a script of its own, which also clears it.
func (s *Store) findsAllTags(ctx context.Context) (whole bool, err error) {
	var spends []ratelimit.Charge
	var looks [][]ratelimit.Charge
	for range checkedTags {
		// Tags that look alike would not do: twemproxy's hash keeps those together.
		look := ratelimit.Charge{Key: "{" + rand.Text() + "}check", Limit: checkLimit}
		spend, reset := look, look
		spend.Cost, reset.Op = 1, ratelimit.Set
		spends, looks = append(spends, spend), append(looks, []ratelimit.Charge{look, reset})
	}
	if s.cluster == nil {
		_, err := s.runDirectly(ctx, nil, spends)
		// A refusal may be of the many tags alone. If not, the looks meet it too.
		if err != nil && !isReply(err) {
			return false, err
		}
	}
	results, err := s.runDirectly(ctx, nil, looks...)
	whole = err == nil
	for i := 0; i < len(results); i += 2 {
		whole = whole && results[i].WasEmpty
	}
	return whole, err
}

// watchEndpoint checks after each new connection, and from time to time.
func (s *Store) watchEndpoint() {
	for due := false; ; {
		for s.checkIfUnknown(due) != nil {
			if !s.sleep(probeInterval) {
				return
			}
		}
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(recheckInterval):
			due = true
		case <-s.endpoint.changed:
			due = false
		}
	}
}

func (s *Store) checkIfUnknown(due bool) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	if !due && s.checked == s.endpoint.connection.Load() {
		return nil
	}
	return s.check(s.ctx)
}
