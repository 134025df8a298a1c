package redisconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// explainNoReply returns an error if Redis is up, but hangs up on or ignores
// a client with these settings. It returns nil if Redis is merely down.
func (s *Settings) explainNoReply(ctx context.Context, client redis.UniversalClient, contactErr error) error {
	_, replied := errors.AsType[redis.Error](contactErr)
	switch {
	case replied || errors.Is(contactErr, syscall.ECONNREFUSED):
		return nil
	case s.seed.tls != nil && s.seed.answers(ctx, nil):
		return errors.New("this Redis does not speak TLS; start the URL with redis://")
	case hungUp(contactErr):
		return s.explainHangUp(ctx, client)
	}
	return nil
}

// explainHangUp names the setting that makes a running server close the
// connection. It tries again first, since the server may have just come up.
func (s *Settings) explainHangUp(ctx context.Context, client redis.UniversalClient) error {
	if s.seed.tls == nil && s.seed.speaksTLS(ctx) {
		return errors.New("this Redis speaks only TLS; start the URL with rediss://")
	}
	if alert := s.seed.tlsAlert(ctx); alert != nil {
		return fmt.Errorf("cannot use this Redis: %w", alert)
	}
	if !s.seed.answers(ctx, s.seed.tls) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch {
	case s.Mode != modeSingle && s.seed.hangsUpOnHello(ctx):
		return fmt.Errorf("this is a proxy such as twemproxy; drop --redis-mode %s", s.Mode)
	case s.Mode == modeSingle && hungUp(client.Ping(ctx).Err()):
		return errors.New("this proxy hangs up on part of the URL; twemproxy takes no user name, no client_name and only database 0")
	}
	return nil
}

// hungUp reports whether err says that the other end closed the connection.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
