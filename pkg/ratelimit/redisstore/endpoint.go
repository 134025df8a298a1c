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

// Behind one address there may be a plain Redis, a service that refuses a script
// whose keys are in several slots, or a proxy that silently sends such a script to
// the node of its first key. A script may span hash tags only on a plain Redis, and
// the only way to tell the three apart is to try. This file does that.

const (
	// checkedTags is enough that no proxy keeps them all on one node by chance.
	checkedTags = 64
	// recheckInterval is for a proxy that gains nodes and keeps its connections.
	recheckInterval = 30 * time.Second
)

// endpoint is what is known of the server behind the address. A new connection may lead
// to another server, so each one makes a new check necessary. It is a [redis.Hook], to be told of them.
type endpoint struct {
	// connection is the number of the latest connection, counted from 1.
	connection atomic.Uint64
	// spanningConnection is the connection at which a check found that a script may span hash tags, or 0.
	spanningConnection atomic.Uint64
	// mustSplit is set if the latest check found that a script may not span hash tags.
	mustSplit atomic.Bool
	// changed wakes the goroutine that checks.
	changed chan struct{}
}

// maySpanTags returns the latest connection, and whether a script may span hash tags on it.
func (e *endpoint) maySpanTags() (connection uint64, may bool) {
	connection = e.connection.Load()
	return connection, connection == e.spanningConnection.Load()
}

// invalidate discards the result of the last check, and asks for a new one.
func (e *endpoint) invalidate() {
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
		e.invalidate()
		return conn, nil
	}
}

func (*endpoint) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*endpoint) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// guardedArgument is the argument of a script that spans hash tags. go-redis asks for
// its bytes only once it has a connection. If that connection is new and has not been
// checked, the argument returns an error, and the script is not sent.
type guardedArgument struct {
	batch    *batch
	endpoint *endpoint
}

func (g guardedArgument) MarshalBinary() ([]byte, error) {
	if g.endpoint.connection.Load() != g.batch.connection {
		return nil, errMustSplit
	}
	return g.batch.packed, nil
}

// Split reports whether each script has one hash tag. A request with several is
// then charged in parts, so results may show usage that is about to be given back.
func (s *Store) Split() bool {
	_, maySpan := s.endpoint.maySpanTags()
	return !maySpan
}

// Check finds out, with the real script, whether the endpoint runs it and
// whether it may span hash tags. The store checks by itself after each new connection.
func (s *Store) Check(ctx context.Context) error {
	s.checkMu.Lock()
	defer s.checkMu.Unlock()
	return s.check(ctx)
}

func (s *Store) check(ctx context.Context) error {
	e := &s.endpoint
	// The check may itself need new connections, and is then made again.
	const attempts = 4
	for range attempts {
		connection := e.connection.Load()
		maySpan, err := s.trySpanningTags(ctx)
		if err != nil || s.cluster != nil {
			return err
		}
		e.mustSplit.Store(!maySpan)
		if maySpan {
			e.spanningConnection.Store(connection)
		} else {
			e.spanningConnection.Store(0)
		}
		s.checkedConnection = connection
		if connection == e.connection.Load() {
			break
		}
	}
	return nil
}

// checkLimit is a bucket of 1 that stays empty for longer than a check takes.
var checkLimit = ratelimit.Limit{Size: 1, PerSecond: 0.1}

// trySpanningTags empties a bucket under each of many tags in one script. It then
// reads and resets each with a script of its own. A script may span tags if all were found empty.
func (s *Store) trySpanningTags(ctx context.Context) (maySpan bool, err error) {
	var spends []ratelimit.Charge
	var reads [][]ratelimit.Charge
	for range checkedTags {
		// Tags that look alike would not do: twemproxy's hash keeps those together.
		key := "{" + rand.Text() + "}check"
		read := checkLimit.Charge(key, 0)
		reset := ratelimit.Charge{Key: key, Limit: checkLimit, Op: ratelimit.Set}
		spends = append(spends, checkLimit.Charge(key, 1))
		reads = append(reads, []ratelimit.Charge{read, reset})
	}
	if s.cluster == nil {
		_, err := s.runDirectly(ctx, nil, spends)
		// An error reply may be only about the many tags. If it is not, the reads will get it too.
		if err != nil && !isReply(err) {
			return false, err
		}
	}
	results, err := s.runDirectly(ctx, nil, reads...)
	maySpan = err == nil
	for i := 0; i < len(results); i += 2 {
		maySpan = maySpan && results[i].WasEmpty
	}
	return maySpan, err
}

// watchEndpoint checks after each new connection, and from time to time.
func (s *Store) watchEndpoint() {
	recheckDue := false
	for {
		err := s.checkIfNeeded(recheckDue)
		if err != nil {
			if !s.sleep(probeInterval) {
				return
			}
			continue
		}
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(recheckInterval):
			recheckDue = true
		case <-s.endpoint.changed:
			recheckDue = false
		}
	}
}

// checkIfNeeded checks if a recheck is due, or the latest connection has not been checked.
func (s *Store) checkIfNeeded(recheckDue bool) error {
	s.checkMu.Lock()
	defer s.checkMu.Unlock()
	if !recheckDue && s.checkedConnection == s.endpoint.connection.Load() {
		return nil
	}
	return s.check(s.ctx)
}

// IsProxy reports whether the one address leads to several nodes, or to one that acts as such.
func (s *Store) IsProxy() (bool, error) {
	if s.cluster != nil {
		return false, nil
	}
	err := s.checkIfNeeded(false)
	return s.endpoint.mustSplit.Load(), err
}
