package rig

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

func init() { logging.Disable() }

// Redis is a running redis-server.
type Redis struct {
	*Process
	Addr   string
	Client *redis.Client
}

// StartRedis starts a server that keeps nothing on disk, unless args say so.
func StartRedis(t T, args ...string) *Redis {
	t.Helper()
	return startRedis(t, FreeAddr(t), nil, append([]string{"--save", ""}, args...))
}

func startRedis(t T, addr string, config, args []string) *Redis {
	t.Helper()
	r := &Redis{Addr: addr}
	r.Client = redis.NewClient(&redis.Options{Addr: r.Addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = r.Client.Close() })
	listening := Accepts(r.Addr)
	ready := func() bool { return listening() && !redis.IsLoadingError(r.Client.Ping(context.Background()).Err()) }
	args = append(append(config, args...), "--bind", "127.0.0.1", "--port", Port(r.Addr))
	r.Process = NewProcess(t, Tool(t, "redis-server", "REDIS_SERVER"), ready, args...)
	r.Start()
	return r
}

// URL is the server's address as Tollgate takes it.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Do runs a command that must succeed, and returns its reply as text.
func (r *Redis) Do(command ...string) string {
	r.t.Helper()
	args := make([]any, len(command))
	for i := range command {
		args[i] = command[i]
	}
	reply, err := r.Client.Do(context.Background(), args...).Result()
	if err != nil {
		r.t.Fatalf("%s: %v", command, err)
	}
	return fmt.Sprint(reply)
}

// Stat returns a number from INFO.
func (r *Redis) Stat(name string) float64 {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.Do("INFO"), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	number, err := strconv.ParseFloat(value, 64)
	Must(r.t, err)
	return number
}

// Expiry returns when a key expires, which it must.
func (r *Redis) Expiry(key string) time.Time {
	r.t.Helper()
	left, err := r.Client.Do(context.Background(), "PTTL", key).Int64()
	Must(r.t, err)
	if left < 0 {
		r.t.Fatalf("%s is missing or never expires", key)
	}
	return time.Now().Add(time.Duration(left) * time.Millisecond)
}

// WaitForSync waits until this replica has its master's data.
func (r *Redis) WaitForSync() {
	r.t.Helper()
	Eventually(r.t, "the replica is in sync", func() bool {
		return strings.Contains(r.Do("INFO", "replication"), "master_link_status:up")
	})
}

// Sentinel is a master, its replica, and the sentinel that watches them.
type Sentinel struct {
	Master, Replica, Sentinel *Redis
}

// StartSentinel starts a group named "main" that fails over within seconds.
func StartSentinel(t T) *Sentinel {
	t.Helper()
	s := &Sentinel{Master: StartRedis(t, "--repl-diskless-sync-delay", "0")}
	s.Replica = StartRedis(t, "--replicaof", "127.0.0.1", Port(s.Master.Addr))
	s.Replica.WaitForSync()
	s.Sentinel = Watch(t, s.Master.Addr, "")
	Eventually(t, "the sentinel knows the replica", func() bool {
		return strings.Contains(s.Sentinel.Do("SENTINEL", "REPLICAS", "main"), "master-link-status:ok")
	})
	return s
}

// Watch starts a sentinel for the master at addr, with more lines of config.
func Watch(t T, addr, config string, args ...string) *Redis {
	t.Helper()
	config = "sentinel monitor main 127.0.0.1 " + Port(addr) + " 1\n" +
		"sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 3000\n" + config
	return startRedis(t, FreeAddr(t), []string{Write(t, "sentinel.conf", config), "--sentinel"}, args)
}

// Cluster is a Redis Cluster of three shards.
type Cluster struct {
	Masters []*Redis
	t       T
}

const slots = 16384

// StartCluster starts the shards and waits until all agree on the slots.
func StartCluster(t T) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	const shards = 3
	for i := range shards {
		node := c.startNode()
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		Must(t, node.Client.ClusterAddSlotsRange(context.Background(), i*slots/shards, (i+1)*slots/shards-1).Err())
		c.meet(node)
		c.Masters = append(c.Masters, node)
	}
	for _, node := range c.Masters {
		node.waitForCluster()
	}
	return c
}

// StartOneNodeCluster starts a Redis Cluster whose only node has every slot. It
// stands for a service that has one address but refuses scripts across slots.
func StartOneNodeCluster(t T, args ...string) *Redis {
	t.Helper()
	node := startRedis(t, ClusterAddr(t), nil, append([]string{"--save", "", "--cluster-enabled", "yes"}, args...))
	Must(t, node.Client.ClusterAddSlotsRange(context.Background(), 0, slots-1).Err())
	node.waitForCluster()
	return node
}

func (r *Redis) waitForCluster() {
	r.t.Helper()
	Eventually(r.t, "the cluster is up", func() bool {
		return strings.Contains(r.Do("CLUSTER", "INFO"), "cluster_state:ok")
	})
}

// ClusterAddr reserves an address for a Cluster node, and the port 10,000 above
// it, which is the only one on which Redis 6 talks to other nodes.
func ClusterAddr(t T) string {
	t.Helper()
	for range 1000 {
		busPort, err := strconv.Atoi(Port(FreeAddr(t)))
		Must(t, err)
		if addr := fmt.Sprintf("127.0.0.1:%d", busPort-10000); reserve(t, addr) {
			return addr
		}
	}
	t.Fatalf("found no free pair of ports")
	return ""
}

func (c *Cluster) startNode() *Redis {
	return startRedis(c.t, ClusterAddr(c.t), nil, []string{
		"--save", "", "--cluster-enabled", "yes", "--cluster-node-timeout", "3000",
		"--cluster-require-full-coverage", "no", "--repl-diskless-sync-delay", "0", "--cluster-replica-validity-factor", "0",
	})
}

func (c *Cluster) meet(node *Redis) {
	for _, other := range c.Masters {
		node.Do("CLUSTER", "MEET", "127.0.0.1", Port(other.Addr))
	}
}

// AddReplica gives master a replica that every node knows of.
func (c *Cluster) AddReplica(master *Redis) *Redis {
	c.t.Helper()
	replica, masterID := c.startNode(), master.Do("CLUSTER", "MYID")
	c.meet(replica)
	Eventually(c.t, "the replica knows its master", func() bool {
		return replica.Client.ClusterReplicate(context.Background(), masterID).Err() == nil
	})
	replica.WaitForSync()
	for _, node := range c.Masters {
		Eventually(c.t, "the masters know the replica", func() bool {
			return strings.Contains(node.Do("CLUSTER", "NODES"), "slave "+masterID)
		})
	}
	return replica
}

// MoveSlot reshards one slot, a key at a time, and calls during at each stage.
func (c *Cluster) MoveSlot(slot int, from, to *Redis, during func()) {
	c.t.Helper()
	number, toID := strconv.Itoa(slot), to.Do("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", number, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", number, "MIGRATING", toID)
	for {
		during()
		keys, err := from.Client.ClusterGetKeysInSlot(context.Background(), slot, 1).Result()
		Must(c.t, err)
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", Port(to.Addr), keys[0], "0", "5000")
	}
	to.Do("CLUSTER", "SETSLOT", number, "NODE", toID)
	for _, node := range c.Masters {
		node.Do("CLUSTER", "SETSLOT", number, "NODE", toID)
	}
}

// Owner returns the slot of key, and the master that first held that slot.
func (c *Cluster) Owner(key string) (int, *Redis) {
	slot, err := strconv.Atoi(c.Masters[0].Do("CLUSTER", "KEYSLOT", key))
	Must(c.t, err)
	return slot, c.Masters[((slot+1)*len(c.Masters)-1)/slots]
}

// NewClient returns a client that lasts as long as the cluster.
func (c *Cluster) NewClient() *redis.ClusterClient {
	options := &redis.ClusterOptions{ContextTimeoutEnabled: true}
	for _, node := range c.Masters {
		options.Addrs = append(options.Addrs, node.Addr)
	}
	client := redis.NewClusterClient(options)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// URL is the cluster's address as Tollgate takes it.
func (c *Cluster) URL() string {
	return fmt.Sprintf("redis://%s?addr=%s&addr=%s", c.Masters[0].Addr, c.Masters[1].Addr, c.Masters[2].Addr)
}
