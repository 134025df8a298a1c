package redisstore

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
)

// Each replica keeps the usage that it last saw, for an outage. So a usage that
// is set through one replica is announced to the others: as a line of JSON in one
// key, which they read with each heartbeat.

const resetsKey = "resets"

// appendResets keeps the latest 64 KiB of lines, for ten seconds. Readers skip a line that it has cut.
var appendResets = redis.NewScript(`
local lines = (redis.call('MGET', KEYS[1])[1] or '') .. ARGV[1]
return redis.call('SET', KEYS[1], string.sub(lines, -65536), 'PX', '10000')`)

// reset is one line. Its field names are a stored format.
type reset struct {
	Key        string
	Protected  bool
	Size, Used uint64
	Usage      []byte
	At, Expiry ratelimit.Time
}

// announceResets tells the other replicas of the charges that set a usage. A replica
// that misses it keeps its older copy until the client's next call.
func (s *Store) announceResets(ctx context.Context, charges []ratelimit.Charge, results []ratelimit.Result) {
	var lines []byte
	for i := range charges {
		c, r := &charges[i], &results[i]
		if c.Op != ratelimit.Set || model.KeeperOf(c) != nil { // a keeper tells the other replicas itself
			continue
		}
		line, _ := json.Marshal(reset{ // these types always marshal
			Key: c.Key, Protected: c.Protected, Size: c.Limit.Size,
			Used: r.Used, Usage: []byte(r.Usage), At: r.At, Expiry: r.Expiry,
		})
		lines = append(lines, line...)
		lines = append(lines, '\n')
	}
	if len(lines) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), RoundTripTimeout(s.options.Timeout))
	defer cancel()
	_ = appendResets.Run(ctx, s.client, []string{s.prefix + resetsKey}, lines).Err()
}

// readResets gives OnReset the lines that were not there at the last beat.
func (h *Heartbeat) readResets(ctx context.Context) {
	values, err := h.store.client.MGet(ctx, h.store.prefix+resetsKey).Result()
	if err != nil {
		return
	}
	text, _ := values[0].(string)
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		seen[line] = true
		if h.seenResets[line] {
			continue
		}
		var r reset
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			continue
		}
		h.OnReset(
			[]ratelimit.Charge{{Key: r.Key, Protected: r.Protected, Limit: ratelimit.Limit{Size: r.Size}, Op: ratelimit.Set}},
			[]ratelimit.Result{{Used: r.Used, Usage: model.Usage(r.Usage), At: r.At, Expiry: r.Expiry}},
		)
	}
	h.seenResets = seen
}
