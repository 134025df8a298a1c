package upgrade

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// scanCounter is a hook that counts the scans that a client begins.
type scanCounter struct{ begun atomic.Int32 }

func (*scanCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*scanCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (c *scanCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if strings.HasPrefix(cmd.String(), "scan 0 ") {
			c.begun.Add(1)
		}
		return next(ctx, cmd)
	}
}

// watchedStore is a store whose scans of one server are counted.
type watchedStore struct {
	*redisstore.Store
	scans scanCounter
}

func watchStore(t *testing.T, options *redis.Options, prefix string) *watchedStore {
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	s := &watchedStore{}
	client.AddHook(&s.scans)
	s.Store = redisstore.New(client, redisstore.Options{Prefix: prefix, Format1: true})
	t.Cleanup(s.Close)
	return s
}

// keepsLooking waits for the outcome of the first scan: the store stops, or begins a second.
func (s *watchedStore) keepsLooking(t *testing.T) bool {
	t.Helper()
	rig.Eventually(t, "the first scan is over", func() bool { return !s.ReadsFormat1() || s.scans.begun.Load() > 1 })
	return s.ReadsFormat1()
}

func TestOnlyAnOldKeyKeepsTheStoreLooking(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	isOld := map[string]bool{
		"t": true, "l": true, "t.1": true, "~t": true, "t:tokens": true, "l.2:tokens": true,
		"f1M.1": true, "s60.1": true, "~f86400.12:tokens": true,
		"b": false, "~b": false, "b:t": false, "f1M": false, "s60": false, "f60:v1.1": false, ":journal": false, "leases": false,
	}
	// Each key has a prefix and a store of its own, and must not affect the others.
	stores := map[string]*watchedStore{}
	for name := range isOld {
		prefix := "[" + strconv.Itoa(len(stores)) + "]*:"
		server.Do("SET", prefix+"tg1:{owner}"+name, "usage")
		stores[name] = watchStore(t, &redis.Options{Addr: server.Addr}, prefix)
	}
	for name, store := range stores {
		if got := store.keepsLooking(t); got != isOld[name] {
			t.Errorf("with the key %q, the store keeps looking: %v", name, got)
		}
	}
	if watchStore(t, &redis.Options{Addr: server.Addr}, "").keepsLooking(t) {
		t.Error("old keys under other prefixes keep a store with none looking")
	}
}

func TestOneOldKeyIsFoundAmongMany(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	server.Do("EVAL", "for i = 1, 10000 do redis.call('SET', 'tg1:{' .. i .. '}b', 'usage') end return 1", "0")
	server.Do("SET", "tg1:{owner}t", "usage")
	if !watchStore(t, &redis.Options{Addr: server.Addr}, "").keepsLooking(t) {
		t.Error("the store stopped looking")
	}
}

func TestEveryShardIsScanned(t *testing.T) {
	t.Parallel()
	const key = "tg1:{owner}f1M.1"
	cluster := rig.StartCluster(t)
	_, shard := cluster.Owner(key)
	shard.Do("SET", key, "usage")

	client, store := cluster.NewClient(), &watchedStore{}
	client.OnNewNode(func(node *redis.Client) {
		if node.Options().Addr == shard.Addr {
			node.AddHook(&store.scans)
		}
	})
	store.Store = redisstore.New(client, redisstore.Options{Format1: true})
	t.Cleanup(store.Close)
	if !store.keepsLooking(t) {
		t.Fatal("the store stopped looking")
	}
	shard.Do("DEL", key)
	rig.Eventually(t, "the store stops looking", func() bool { return !store.ReadsFormat1() })
}

func TestUsageCarriesOverWhenScanIsForbidden(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	server.Do("ACL", "SETUSER", "tollgate", "on", ">secret", "~tg1:*", "+@all", "-scan")
	login := func() *redis.Options {
		return &redis.Options{Addr: server.Addr, Username: "tollgate", Password: "secret"}
	}
	if !watchStore(t, login(), "").keepsLooking(t) {
		t.Fatal("the store stopped looking, though it cannot know that no old key is left")
	}

	client := redis.NewClient(login())
	t.Cleanup(func() { _ = client.Close() })
	u := upgraded{fixture: readFixture(t), servers: []*rig.Redis{server}}
	u.load(t, server.Client, "")
	u.replica = newReplica(t, client, "", u.time)
	for _, r := range u.reports {
		u.checkFurtherCosts(t, r)
	}
}

func TestTheMetricFallsWhenTheLastOldKeyIsGone(t *testing.T) {
	t.Parallel()
	const metric, key = "tollgate_redis_format1", "staging:tg1:{owner}t"
	server := rig.StartRedis(t)
	server.Do("SET", key, "usage")
	g := rig.StartTollgate(t, "--redis-url", server.URL(), "--redis-key-prefix", "staging:")
	if got := g.Metric(metric); got != 1 {
		t.Fatalf("%s is %v while an old key is left", metric, got)
	}
	server.Do("DEL", key)
	rig.Eventually(t, metric+" is 0", func() bool { return g.Metric(metric) == 0 })
}
