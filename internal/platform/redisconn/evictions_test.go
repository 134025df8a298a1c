package redisconn_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// evictOneKey makes a server, which must hold no other key that expires, evict one.
func evictOneKey(server *rig.Redis) {
	// The script picks a key that a Cluster node may hold.
	server.Do("EVAL", `for i = 1, 1000 do if redis.pcall('SET', i, 1, 'EX', 600).ok then return 1 end end`, "0")
	server.Do("CONFIG", "SET", "maxmemory", "1")
	server.Do("CONFIG", "SET", "maxmemory", "0")
}

func TestEvictionsOfEveryServerAreCounted(t *testing.T) {
	t.Parallel()
	behind := func(proxy *rig.ShardingProxy) (redisconn.Settings, []*rig.Redis) {
		return redisconn.Settings{URL: proxy.URL()}, proxy.Nodes
	}
	for name, start := range map[string]func(rig.T) (redisconn.Settings, []*rig.Redis){
		"single": func(t rig.T) (redisconn.Settings, []*rig.Redis) {
			server := rig.StartRedis(t)
			return redisconn.Settings{URL: server.URL()}, []*rig.Redis{server}
		},
		"cluster": func(t rig.T) (redisconn.Settings, []*rig.Redis) {
			cluster := rig.StartCluster(t)
			return redisconn.Settings{URL: cluster.URL(), Mode: "cluster"}, cluster.Masters
		},
		"twemproxy": func(t rig.T) (redisconn.Settings, []*rig.Redis) {
			return behind(rig.StartTwemproxy(t, rig.ShardingOptions{HashTags: true}))
		},
		"Envoy": func(t rig.T) (redisconn.Settings, []*rig.Redis) {
			return behind(rig.StartEnvoyRedisProxy(t, rig.ShardingOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings, servers := start(t)
			var log strings.Builder
			split := func() bool { return len(servers) > 1 }
			evictions := redisconn.NewEvictions(open(t, &settings), "", split, slog.New(slog.NewTextHandler(&log, nil)))
			evictions.Poll(t.Context())
			if log.Len() > 0 {
				t.Errorf("under noeviction the log says %s", &log)
			}

			for _, server := range servers {
				server.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
				evictOneKey(server)
			}
			evictions.Poll(t.Context())
			evictions.Poll(t.Context())
			if got := evictions.Total(); got != uint64(len(servers)) || strings.Count(log.String(), "policy=volatile-lru") != 1 {
				t.Errorf("counted %d keys, want %d and one warning:\n%s", got, len(servers), &log)
			}
		})
	}
}

func TestOnlyNewEvictionsAreCounted(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t, "--maxmemory-policy", "volatile-lru")
	evictions := redisconn.NewEvictions(server.Client, "", func() bool { return false }, slog.New(slog.DiscardHandler))
	for _, step := range []struct {
		what string
		do   func()
		want uint64
	}{
		{"an eviction before the first poll", func() { evictOneKey(server) }, 0},
		{"another", func() { evictOneKey(server) }, 1},
		{"a reset of the statistics", func() { server.Do("CONFIG", "RESETSTAT") }, 1},
		{"an eviction after that", func() { evictOneKey(server) }, 2},
		{"a restart", func() { server.Kill(); server.Start() }, 2},
		{"an eviction after the restart", func() { evictOneKey(server) }, 3},
		{"INFO is refused", func() { server.Do("ACL", "SETUSER", "default", "-info") }, 3},
	} {
		step.do()
		evictions.Poll(t.Context())
		if got := evictions.Total(); got != step.want {
			t.Fatalf("after %s the count is %d, want %d", step.what, got, step.want)
		}
	}
}
