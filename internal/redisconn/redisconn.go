// Package redisconn turns settings into a go-redis client. None of its errors
// holds any part of the URL, which may have a password anywhere if it is mistyped.
package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/spf13/pflag"
	"github.com/tollgate-rls/tollgate/pkg/plaintext"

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

	c := common{timeout: timeout}
	if c.password, err = readSecret(s.PasswordFile); err != nil {
		return nil, origins.Blame("redis-password-file", err)
	}
	if c.sentinelPassword, err = readSecret(s.SentinelPasswordFile); err != nil {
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
	return client, nil
}

// Misconfigured returns an error if the first contact with Redis, which went as
// given, shows that the settings are wrong and that waiting will not help.
func (s *Settings) Misconfigured(ctx context.Context, client redis.UniversalClient, contact error) error {
	_, redirected := redis.IsMovedError(contact)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](contact)
	says := func(text string) bool { return contact != nil && strings.Contains(contact.Error(), text) }
	switch {
	case redis.IsAuthError(contact) || redis.IsPermissionError(contact) || distrusted || says("remote error: tls") || says("DB index is out of range"):
		return fmt.Errorf("cannot use this Redis: %w", contact)
	case s.Mode == "sentinel" && errors.Is(contact, redis.Nil):
		return errors.New("the sentinels know no master of this master_name")
	case s.Mode == "sentinel" && says("unknown command 'sentinel'"):
		return errors.New("this Redis is no sentinel; drop --redis-mode sentinel")
	case says("unknown command") || says("unsupported command"):
		return errors.New("this server does not run scripts, which Tollgate needs; if it is a sentinel, add --redis-mode sentinel")
	case s.Mode == "cluster" && says("cluster support disabled"):
		return errors.New("this Redis is no cluster; drop --redis-mode cluster")
	case s.Mode == "single" && (redirected || contact == nil && client.ClusterInfo(ctx).Err() == nil):
		return errors.New("this Redis is a cluster; add --redis-mode cluster")
	}
	return nil
}

func readSecret(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := plaintext.ReadFile(path)
	secret := strings.TrimRight(string(text), "\r\n")
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}

// common is what all three kinds of client are given. Each dials once, since
// the store's breaker does the retrying, and obeys its caller's deadline. None
// announces itself, so that an ACL need not allow CLIENT.
type common struct {
	timeout                    time.Duration
	password, sentinelPassword string
	tls                        *tls.Config
}

// secure returns the TLS configuration for a URL that asked for one. It leaves
// the server's name open, so that each node is checked against its own.
func (c common) secure(fromURL *tls.Config) *tls.Config {
	if fromURL == nil {
		return nil
	}
	config := cmp.Or(c.tls, &tls.Config{})
	config.InsecureSkipVerify = config.InsecureSkipVerify || fromURL.InsecureSkipVerify
	return config
}

// noNotifications saves a round trip on each connection, and keeps go-redis
// from stretching its timeouts during a provider's maintenance.
func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (c common) single(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	o.Password, o.TLSConfig, o.MaintNotificationsConfig = cmp.Or(c.password, o.Password), c.secure(o.TLSConfig), noNotifications()
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = c.timeout, 1, true
	o.DisableIdentity = true
	return redis.NewClient(o), nil
}

func (c common) sentinel(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(url)
	if err != nil || o.MasterName == "" {
		return nil, cmp.Or(err, errors.New("no master_name"))
	}
	o.Password, o.SentinelPassword = cmp.Or(c.password, o.Password), cmp.Or(c.sentinelPassword, o.SentinelPassword)
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled, o.TLSConfig = c.timeout, 1, true, c.secure(o.TLSConfig)
	o.DisableIdentity = true
	return redis.NewFailoverClient(o), nil
}

func (c common) cluster(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.Password, o.TLSConfig, o.MaintNotificationsConfig = cmp.Or(c.password, o.Password), c.secure(o.TLSConfig), noNotifications()
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = c.timeout, 1, true
	// A pipeline sleeps this long before it follows a redirect; the default outlasts Envoy's 20 ms.
	o.MinRetryBackoff, o.MaxRetryBackoff = 500*time.Microsecond, 2*time.Millisecond
	// The slot map is fetched with no deadline, perhaps from a node that hangs.
	o.ReadTimeout = c.timeout
	o.DisableIdentity = true
	return redis.NewClusterClient(o), nil
}

// debugLog takes go-redis's own messages. It repeats them on every failed dial,
// and the store reports an outage once.
type debugLog struct{ log *slog.Logger }

func (d debugLog) Printf(ctx context.Context, format string, args ...any) {
	d.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}
