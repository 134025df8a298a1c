package redisconn_test

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// open returns a client that waits out a busy machine. The mode is single unless set.
func open(t *testing.T, s *redisconn.Settings) redis.UniversalClient {
	t.Helper()
	s.Mode = cmp.Or(s.Mode, "single")
	client, err := s.Open(time.Minute, nil, slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// runScript runs a script that does nothing.
func runScript(t *testing.T, client redis.UniversalClient) error {
	return client.Eval(t.Context(), "return 1", []string{"key"}).Err()
}

// tlsArgs make a server show a certificate at addr, and ask for none.
func tlsArgs(addr string, ca, own *rig.Certificate) []string {
	return []string{
		"--tls-port", rig.Port(addr), "--tls-cert-file", own.CertFile, "--tls-key-file", own.KeyFile,
		"--tls-ca-cert-file", ca.CertFile, "--tls-auth-clients", "no",
	}
}
