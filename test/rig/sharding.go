package rig

import (
	"fmt"
	"strings"
)

// ShardingProxy is a proxy that spreads keys over three Redis servers.
type ShardingProxy struct {
	*Process
	Addr  string
	Nodes []*Redis
}

// ShardingOptions configure a [ShardingProxy]. The zero value is ready to use.
type ShardingOptions struct {
	// Addr is where the proxy listens, if not on a free port.
	Addr string
	// HashTags places a key by the part in its braces, not by all of it.
	HashTags bool
	// Password is what the proxy demands of its clients.
	Password string
}

// URL is the proxy's address as Tollgate takes it.
func (p *ShardingProxy) URL() string { return "redis://" + p.Addr }

func newShardingProxy(t T, addr string, nodeArgs ...string) *ShardingProxy {
	t.Helper()
	p := &ShardingProxy{Addr: addr}
	if addr == "" {
		p.Addr = FreeAddr(t)
	}
	for range 3 {
		p.Nodes = append(p.Nodes, StartRedis(t, nodeArgs...))
	}
	return p
}

// StartTwemproxy starts twemproxy and its nodes.
func StartTwemproxy(t T, options ShardingOptions) *ShardingProxy {
	t.Helper()
	var nodeArgs []string
	pool := []string{"redis: true"}
	if options.HashTags {
		pool = append(pool, `hash_tag: "{}"`)
	}
	if options.Password != "" {
		// twemproxy shows its nodes the password that it demands.
		pool = append(pool, "redis_auth: "+options.Password)
		nodeArgs = []string{"--requirepass", options.Password}
	}
	p := newShardingProxy(t, options.Addr, nodeArgs...)
	pool = append(pool, "listen: "+p.Addr, "servers:")
	// The default hash keeps keys that differ only at their end close together.
	// Under these names such keys share a node, which can pass for a single Redis.
	for i, node := range p.Nodes {
		pool = append(pool, fmt.Sprintf("  - %s:1 node%d", node.Addr, i+1))
	}
	config := Write(t, "nutcracker.yml", "pool:\n  "+strings.Join(pool, "\n  ")+"\n")
	p.Process = NewProcess(t, Tool(t, "nutcracker", "NUTCRACKER"), Accepts(p.Addr),
		"--conf-file", config, "--output", "/dev/stderr", "--pid-file", "pid",
		"--stats-addr", "127.0.0.1", "--stats-port", Port(FreeAddr(t)))
	p.Start()
	return p
}

const redisProxyBootstrap = `
static_resources:
  listeners:
    - address:
        socket_address: {address: proxy, port_value: 6379}
      filter_chains:
        - filters:
            - name: envoy.filters.network.redis_proxy
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProxy
                stat_prefix: redis
                settings: {op_timeout: 60s, enable_hashtagging: %t}
                prefix_routes: {catch_all_route: {cluster: redis}}
                downstream_auth_passwords: [%s]
  clusters:
    - name: redis
      connect_timeout: 60s
      lb_policy: MAGLEV
      load_assignment:
        cluster_name: redis
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: node0, port_value: 6379}}}
              - endpoint: {address: {socket_address: {address: node1, port_value: 6379}}}
              - endpoint: {address: {socket_address: {address: node2, port_value: 6379}}}
`

// StartEnvoyRedisProxy starts Envoy with its redis_proxy filter, and its nodes.
func StartEnvoyRedisProxy(t T, options ShardingOptions) *ShardingProxy {
	t.Helper()
	p := newShardingProxy(t, options.Addr)
	addrs := map[string]string{"proxy:6379": p.Addr}
	for i, node := range p.Nodes {
		addrs[fmt.Sprintf("node%d:6379", i)] = node.Addr
	}
	passwords := ""
	if options.Password != "" {
		passwords = fmt.Sprintf("{inline_string: %q}", options.Password)
	}
	p.Process = StartEnvoy(t, fmt.Sprintf(redisProxyBootstrap, options.HashTags, passwords), addrs).Process
	return p
}
