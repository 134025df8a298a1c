// Package redisconn turns settings into a go-redis client. None of its errors
// holds any part of the URL, which may have a password anywhere if it is mistyped.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/certs"
	"github.com/tollgate-rls/tollgate/internal/settings"
)

// Settings say how to reach Redis.
type Settings struct {
	URL                  string
	Mode                 string
	PasswordFile         string
	SentinelPasswordFile string
	TLS                  certs.Files

	// seed is the URL's first address. Open sets it.
	seed seed
}

// AddFlags declares the settings.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "redis-url", "", "`URL` of the Redis that replicas share; without one, usage stays in memory")
	flags.Var(settings.Choice(&s.Mode, "single", "sentinel", "cluster"), "redis-mode", "what the Redis URL points at")
	flags.StringVar(&s.PasswordFile, "redis-password-file", "", "`file` that holds the Redis password")
	flags.StringVar(&s.SentinelPasswordFile, "redis-sentinel-password-file", "", "`file` that holds the sentinels' password")
	flags.StringVar(&s.TLS.CA, "redis-tls-ca", "", "`file` of the only authorities to trust for a rediss:// URL")
	flags.StringVar(&s.TLS.Cert, "redis-tls-cert", "", "`file` of the certificate to show Redis")
	flags.StringVar(&s.TLS.Key, "redis-tls-key", "", "`file` of that certificate's key")
	settings.Switch(flags, &s.TLS.AnyName, "redis-tls-any-name", "check who signed Redis's certificate, but not the name in it")
}

var urlForms = map[string]string{
	"single":   "redis://[user:password@]host:port[/db], rediss:// for TLS, or unix:///path",
	"sentinel": "redis://sentinel1:26379[/db]?master_name=NAME[&addr=sentinel2:26379][&username=USER]",
	"cluster":  "redis://[user:password@]node1:6379[?addr=node2:6379]",
}

// Open returns a client that gives up on a dial or a reply after timeout. It
// does not connect yet.
func (s *Settings) Open(timeout time.Duration, origins settings.Origins, log *slog.Logger) (redis.UniversalClient, error) {
	redis.SetLogger(debugLog{log})
	badURL := origins.Blame("redis-url", fmt.Errorf(
		"in %s mode it must look like %s, with any of / ? # @ %% in a password percent-encoded", s.Mode, urlForms[s.Mode]))
	parsed, err := url.Parse(s.URL)
	// Either would mean that part of a password was taken for the host, which is logged.
	if err != nil || strings.Contains(s.URL, "#") || strings.Contains(parsed.RawQuery+parsed.Path, "@") {
		return nil, badURL
	}

	c := &common{timeout: timeout}
	if c.password, err = openPasswordFile(s.PasswordFile, log); err != nil {
		return nil, origins.Blame("redis-password-file", err)
	}
	if c.sentinelPassword, err = openPasswordFile(s.SentinelPasswordFile, log); err != nil {
		return nil, origins.Blame("redis-sentinel-password-file", err)
	}
	if s.TLS != (certs.Files{}) {
		if parsed.Scheme != "rediss" {
			return nil, origins.Blame("redis-url", errors.New("it must start with rediss:// for the --redis-tls settings to apply"))
		}
		if c.tls, err = s.TLS.Client(log); err != nil {
			return nil, fmt.Errorf("TLS for Redis: %w", err)
		}
	}

	open := map[string]func(string) (redis.UniversalClient, error){"single": c.single, "sentinel": c.sentinel, "cluster": c.cluster}
	client, err := open[s.Mode](s.URL)
	if err != nil {
		return nil, badURL
	}
	s.seed = c.seed
	return client, nil
}

// debugLog takes go-redis's own messages. It repeats them on every failed dial,
// and the store reports an outage once.
type debugLog struct{ log *slog.Logger }

func (d debugLog) Printf(ctx context.Context, format string, args ...any) {
	d.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}
