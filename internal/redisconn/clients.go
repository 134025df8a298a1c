package redisconn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// common is what all three kinds of client are given. Each dials once, since
// the store's breaker does the retrying, and obeys its caller's deadline. None
// announces itself, so that an ACL need not allow CLIENT.
type common struct {
	timeout time.Duration
	// password and sentinelPassword are nil unless a file was named.
	password, sentinelPassword *passwordFile
	tls                        *tls.Config
	// seed is set when a client is made.
	seed seed
}

// noNotifications saves a round trip on each connection, and keeps go-redis
// from stretching its timeouts during a provider's maintenance.
func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (c *common) single(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	o.CredentialsProvider = c.password.credentials(o.Username)
	o.TLSConfig = c.secure(o.TLSConfig)
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = c.timeout, 1, true
	c.seed = seed{network: o.Network, addr: o.Addr, tls: o.TLSConfig}
	return NewClient(o), nil
}

func (c *common) sentinel(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(url)
	if err != nil || o.MasterName == "" {
		return nil, cmp.Or(err, errors.New("no master_name"))
	}
	o.CredentialsProvider = c.password.credentials(o.Username)
	if c.sentinelPassword != nil {
		o.SentinelPassword = ""
		o.OnConnect = c.sentinelPassword.signInToSentinels(o.SentinelUsername)
	}
	o.TLSConfig = c.secure(o.TLSConfig)
	o.Dialer = c.nodeDialer(o.TLSConfig, o.SentinelAddrs)
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = c.timeout, 1, true
	o.DisableIdentity = true
	c.seed = seed{network: "tcp", addr: o.SentinelAddrs[0], tls: o.TLSConfig}
	return redis.NewFailoverClient(o), nil
}

func (c *common) cluster(url string) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(url)
	if err != nil {
		return nil, err
	}
	o.CredentialsProvider = c.password.credentials(o.Username)
	o.TLSConfig = c.secure(o.TLSConfig)
	o.Dialer = c.nodeDialer(o.TLSConfig, o.Addrs)
	o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = c.timeout, 1, true
	// A pipeline sleeps this long before it follows a redirect; the default outlasts Envoy's 20 ms.
	o.MinRetryBackoff, o.MaxRetryBackoff = 500*time.Microsecond, 2*time.Millisecond
	// The slot map is fetched with no deadline, perhaps from a node that hangs.
	o.ReadTimeout = c.timeout
	o.DisableIdentity, o.MaintNotificationsConfig = true, noNotifications()
	c.seed = seed{network: "tcp", addr: o.Addrs[0], tls: o.TLSConfig}
	return redis.NewClusterClient(o), nil
}
