package redisstore

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Each replica keeps the usage that it last saw, for an outage. So usage that
// is set through one is announced to the others: as a line of JSON in one key,
// which they read with each heartbeat.

const resetsKey = "resets"

// appendResets keeps the latest 64 KiB of lines, for ten seconds. A line that it cuts is passed over.
var appendResets = redis.NewScript(`
local lines = (redis.call('MGET', KEYS[1])[1] or '') .. ARGV[1]
return redis.call('SET', KEYS[1], string.sub(lines, -65536), 'PX', '10000')`)

// reset is one line.
type reset struct {
	Key        string
	Protected  bool
	Size, Used uint64
	Usage      []byte
	At, Expiry ratelimit.Time
}

// announceResets tells the other replicas of the charges that set a usage. One
// that misses it keeps its older copy until the client's next call.
func (s *Store) announceResets(ctx context.Context, charges []ratelimit.Charge, results []ratelimit.Result) {
	var lines []byte
	for i := range charges {
		if c, r := &charges[i], &results[i]; c.Op == ratelimit.Set {
			line, _ := json.Marshal(reset{c.Key, c.Protected, c.Limit.Size, r.Used, []byte(r.Usage), r.At, r.Expiry}) // these types always marshal
			lines = append(append(lines, line...), '\n')
		}
	}
	if len(lines) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), RoundTripTimeout(s.options.Timeout))
	defer cancel()
	_ = appendResets.Run(ctx, s.client, []string{s.prefix + resetsKey}, lines).Err()
}

// readResets passes on the lines that were not there at the last heartbeat.
func (c *Census) readResets(ctx context.Context) {
	values, err := c.store.client.MGet(ctx, c.store.prefix+resetsKey).Result()
	if err != nil {
		return
	}
	text, _ := values[0].(string)
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[line] = true
		var r reset
		if c.resets[line] || json.Unmarshal([]byte(line), &r) != nil {
			continue
		}
		c.OnReset(
			[]ratelimit.Charge{{Key: r.Key, Protected: r.Protected, Limit: ratelimit.Limit{Size: r.Size}, Op: ratelimit.Set}},
			[]ratelimit.Result{{Used: r.Used, Usage: ratelimit.Usage(r.Usage), At: r.At, Expiry: r.Expiry}},
		)
	}
	c.resets = lines
}
