package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// probeTimeout is the longest that each probe of a server delays the start.
const probeTimeout = time.Second

// seed is the first address in a URL. Its methods probe that server, to find out
// why a first call failed. They use connections of their own, and send no password.
type seed struct {
	network, addr string
	// tls is nil unless the URL asks for TLS.
	tls *tls.Config
}

func (s seed) options(config *tls.Config) *redis.Options {
	return &redis.Options{
		Network: s.network, Addr: s.addr, TLSConfig: config,
		DialTimeout: probeTimeout, DialerRetries: 1, MaxRetries: -1, ContextTimeoutEnabled: true,
	}
}

// ping sends a PING with a client, which it closes.
func ping(ctx context.Context, client *redis.Client) error {
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return client.Ping(ctx).Err()
}

// answers reports whether a PING gets its reply or a demand for a password. It
// asks in plain text if config is nil.
func (s seed) answers(ctx context.Context, config *tls.Config) bool {
	err := ping(ctx, NewClient(s.options(config)))
	return err == nil || redis.IsAuthError(err)
}

// hangsUpOnHello reports whether go-redis's usual handshake ends the connection.
func (s seed) hangsUpOnHello(ctx context.Context) bool {
	return hungUp(ping(ctx, redis.NewClient(s.options(s.tls))))
}

// speaksTLS reports whether the server shows a certificate, trusted or not.
func (s seed) speaksTLS(ctx context.Context) bool {
	conn, err := redis.NewDialer(s.options(&tls.Config{}))(ctx, s.network, s.addr)
	if err == nil {
		_ = conn.Close()
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// tlsAlert returns the server's reason for refusing a TLS client, or nil. In TLS
// 1.3 that comes after the handshake, and a client that writes first may miss it.
func (s seed) tlsAlert(ctx context.Context) error {
	if s.tls == nil {
		return nil
	}
	conn, err := redis.NewDialer(s.options(s.tls))(ctx, s.network, s.addr)
	if err == nil {
		defer func() { _ = conn.Close() }()
		_ = conn.SetReadDeadline(time.Now().Add(probeTimeout))
		_, err = conn.Read(make([]byte, 1))
	}
	if mentions(err, "remote error: tls") {
		return err
	}
	return nil
}
