package format1

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

const (
	// keysPerScan is how many keys one SCAN looks at.
	keysPerScan = 1000
	// storePrefix begins every key, after the deployment's prefix.
	storePrefix = "tg1:"
)

// The scripts take a routing key, and then the key of format 2. They are sent
// as text, which spares each node behind a proxy from having to know them.
const (
	// readScript returns that key's value, the time, and the value and lifetime of each further key.
	readScript = `local now = redis.call('TIME')
local found = {redis.call('GET', KEYS[2]) or '', now[1] * 1e6 + now[2]}
for i = 3, #KEYS do
  local value = redis.call('GET', KEYS[i]) or ''
  table.insert(found, value)
  table.insert(found, value == '' and 0 or redis.call('PTTL', KEYS[i]))
end
return found`
	// swapScript replaces the value ARGV[1] with ARGV[2], and returns 0 if the key has another.
	swapScript = `if (redis.call('GET', KEYS[2]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[3])
return 1`
)

// ErrScanRefused means that Redis has no SCAN, or does not allow it.
var ErrScanRefused = errors.New("the server refuses SCAN")

// Converter writes usage of format 1 under the keys of format 2. It lowers no usage and leaves
// the old keys to expire, so replicas may repeat it, or do it at the same time.
type Converter struct {
	client redis.UniversalClient
	prefix string
	lists  []bucketList
}

// NewConverter returns a converter for the keys under a prefix, which were written under these rules.
func NewConverter(client redis.UniversalClient, prefix string, rules *descriptors.Rules) *Converter {
	return &Converter{client: client, prefix: prefix + storePrefix, lists: bucketLists(rules)}
}

// Scan returns each usage that has a key which only format 1 had. The client must not lead
// to a proxy, which may hang up on SCAN, or scan only one node.
func (c *Converter) Scan(ctx context.Context) ([]Usage, error) {
	var mu sync.Mutex
	usages := map[key]Usage{}
	scanServer := func(ctx context.Context, server redis.Cmdable) error {
		// The prefix is left out of the pattern, since it may have a pattern's special characters.
		keys := server.Scan(ctx, 0, "*"+storePrefix+"{*", keysPerScan).Iterator()
		for found := range keys.Vals(ctx) {
			text, isOurs := strings.CutPrefix(found, c.prefix)
			k, n, isUsage := parseKey(text)
			isOnlyInFormat1 := isUsage && text != k.String()
			if isOurs && isOnlyInFormat1 {
				mu.Lock()
				usages[k] = Usage{key: k, names: append(usages[k].names, n)}
				mu.Unlock()
			}
		}
		return keys.Err()
	}

	var err error
	if cluster, ok := c.client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return scanServer(ctx, master) })
	} else {
		err = scanServer(ctx, c.client)
	}
	if redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command") {
		return nil, errors.Join(ErrScanRefused, err)
	}
	return slices.Collect(maps.Values(usages)), err
}

// Convert converts some usages in two round trips, and returns how many it wrote.
// Buckets that already have a value in format 2 keep that.
func (c *Converter) Convert(ctx context.Context, usages []Usage) (int, error) {
	reads := c.client.Pipeline()
	replies := make([]*redis.Cmd, len(usages))
	for i, usage := range usages {
		keys := c.scriptKeys(usage.key)
		for _, n := range usage.names {
			keys = append(keys, c.prefix+usage.key.inFormat1(n))
		}
		replies[i] = reads.Eval(ctx, readScript, keys)
	}
	if _, err := reads.Exec(ctx); err != nil {
		return 0, err
	}

	writes := c.client.Pipeline()
	var swaps []*redis.Cmd
	for i, usage := range usages {
		reply, err := replies[i].Slice()
		if err != nil {
			return 0, err
		}
		found := readReply(usage, reply)
		if joined := c.join(usage, found); joined != "" {
			swaps = append(swaps, writes.Eval(ctx, swapScript, c.scriptKeys(usage.key), found.inFormat2, joined, found.lifetimeMillis))
		}
	}
	if _, err := writes.Exec(ctx); err != nil {
		return 0, err
	}
	if slices.ContainsFunc(swaps, func(swap *redis.Cmd) bool { return swap.Val() == int64(0) }) {
		return 0, errors.New("a usage changed while it was converted")
	}
	return len(swaps), nil
}

func (c *Converter) scriptKeys(k key) []string {
	return []string{c.prefix + k.routingKey(), c.prefix + k.String()}
}

// stored is what Redis has of one usage.
type stored struct {
	inFormat2 string
	// inFormat1 has the values that hold any usage, and lifetimeMillis the longest that one of them has left.
	inFormat1      map[name]value
	lifetimeMillis int64
}

// readReply reads the reply of readScript.
func readReply(usage Usage, reply []any) stored {
	s := stored{inFormat1: map[name]value{}}
	s.inFormat2, _ = reply[0].(string)
	now, _ := reply[1].(int64)
	for i, n := range usage.names {
		text, _ := reply[2+2*i].(string)
		lifetimeMillis, _ := reply[3+2*i].(int64)
		if v, _ := decodeValue(text); v.used+v.other > 0 && lifetimeMillis > 0 {
			v.expiry = now + 1000*lifetimeMillis
			s.inFormat1[n], s.lifetimeMillis = v, max(s.lifetimeMillis, lifetimeMillis)
		}
	}
	return s
}

// join returns the value that a usage is to have in format 2, or "" if there is nothing to write.
func (c *Converter) join(usage Usage, s stored) string {
	switch {
	case usage.key.kind != bucketKind:
		return joinWindows(s.inFormat2, s.inFormat1)
	case s.inFormat2 != "" || len(s.inFormat1) == 0:
		return ""
	case usage.isInOrder:
		return joinBuckets(s.inFormat1, usage.names, nil)
	}
	return joinBuckets(s.inFormat1, nil, c.lists)
}
