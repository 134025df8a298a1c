package redisconn

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	evictionPollInterval = 10 * time.Second
	// proxyKeys is how many keys are tried, to reach each server behind a proxy.
	proxyKeys = 64
)

// infoScript returns the parts of INFO that tell of eviction. INFO goes in a
// script because twemproxy hangs up on the command, but passes a script on to
// the server of its key. Redis 6 takes one section at a time.
var infoScript = redis.NewScript(`
return redis.call('INFO', 'server') .. redis.call('INFO', 'memory') .. redis.call('INFO', 'stats')`)

// Evictions watches whether Redis evicts keys, since a client whose usage is
// evicted gets its allowance again. A server that refuses INFO is left out.
type Evictions struct {
	client redis.UniversalClient
	// prefix is the text before every key.
	prefix string
	// sharded reports whether one address may hide several servers.
	sharded func() bool
	log     *slog.Logger
	// total is the number of evictions seen, on all servers.
	total atomic.Uint64

	mu sync.Mutex
	// counts has each server's latest count of evicted keys, by its run_id.
	counts map[string]uint64
	// warned has the policies that the log has named.
	warned map[string]bool
}

// NewEvictions returns a watcher that has not asked Redis yet. prefix is the text
// before every key, and sharded reports whether one address may hide several servers.
func NewEvictions(client redis.UniversalClient, prefix string, sharded func() bool, log *slog.Logger) *Evictions {
	return &Evictions{client: client, prefix: prefix, sharded: sharded, log: log, counts: map[string]uint64{}, warned: map[string]bool{}}
}

// Total returns how many keys the servers have evicted since each was first asked.
func (e *Evictions) Total() uint64 { return e.total.Load() }

// Run polls at once, and then from time to time until ctx ends.
func (e *Evictions) Run(ctx context.Context) {
	for {
		e.Poll(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(evictionPollInterval):
		}
	}
}

// Poll asks each server once. It warns of a policy that evicts when it first sees it.
func (e *Evictions) Poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, evictionPollInterval)
	defer cancel()
	var err error
	if cluster, ok := e.client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, e.pollMaster)
	} else {
		err = e.pollByKeys(ctx)
	}
	if err != nil {
		e.log.Debug("cannot tell whether Redis evicts keys", "cause", err)
	}
}

func (e *Evictions) pollMaster(ctx context.Context, master *redis.Client) error {
	info, err := master.Info(ctx).Result()
	if err != nil {
		return err
	}
	e.record(info)
	return nil
}

// pollByKeys asks the servers that a number of keys lead to. The keys are never read or written.
func (e *Evictions) pollByKeys(ctx context.Context) error {
	keys := 1
	if e.sharded() {
		keys = proxyKeys
	}
	for i := range keys {
		// The number is spread over many digits, since twemproxy's default hash keeps similar keys together.
		key := fmt.Sprintf("%stg1:{%x}", e.prefix, uint64(i+1)*0x9e3779b97f4a7c15)
		info, err := infoScript.Run(ctx, e.client, []string{key}).Text()
		if err != nil {
			return err
		}
		e.record(info)
	}
	return nil
}

// record updates the total from one server's reply to INFO, and warns of its policy.
func (e *Evictions) record(info string) {
	e.mu.Lock()
	defer e.mu.Unlock()

	policy := infoField(info, "maxmemory_policy")
	evicts := policy != "" && policy != "noeviction"
	if evicts && !e.warned[policy] {
		e.warned[policy] = true
		e.log.Warn("Redis evicts keys when it is full, which hands clients their allowance again; set maxmemory-policy to noeviction", "policy", policy)
	}

	count, err := strconv.ParseUint(infoField(info, "evicted_keys"), 10, 64)
	if err != nil {
		return
	}
	server := infoField(info, "run_id")
	previous, known := e.counts[server]
	e.counts[server] = count
	// The count falls when Redis's statistics are reset.
	if known && count > previous {
		e.total.Add(count - previous)
	}
}

// infoField returns a value from a reply to INFO, or "" if it has none of that name.
func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
