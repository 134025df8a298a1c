package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/certs"
)

// tlsConfig returns the TLS configuration for a rediss:// URL, and nil for any
// other. It names no server, so that each address is checked against its own.
func (c *clientConfig) tlsConfig(fromURL *tls.Config) *tls.Config {
	if fromURL == nil {
		return nil
	}
	config := cmp.Or(c.tls, &tls.Config{})
	config.InsecureSkipVerify = config.InsecureSkipVerify || fromURL.InsecureSkipVerify
	return config
}

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// nodeDialer returns the dialer for the nodes of a Cluster or of a Sentinel
// group, or nil without TLS. A node that the URL does not list may show a
// certificate for its own address or for a host in the URL, because managed
// services announce IP addresses and give all nodes one certificate.
func (c *clientConfig) nodeDialer(config *tls.Config, urlAddrs []string) dialer {
	if config == nil {
		return nil
	}
	var urlHosts []string
	for _, addr := range urlAddrs {
		urlHosts = append(urlHosts, hostOf(addr))
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		options := &redis.Options{DialTimeout: c.timeout, TLSConfig: config}
		if !slices.Contains(urlAddrs, addr) {
			options.TLSConfig = certs.ForNames(config, append([]string{hostOf(addr)}, urlHosts...))
		}
		return redis.NewDialer(options)(ctx, network, addr)
	}
}

// hostOf returns the host of an address that go-redis has already parsed.
func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}
