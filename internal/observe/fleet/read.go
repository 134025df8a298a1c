package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
)

const (
	// maxReplicas is how many replicas a view has at most: those that wrote last.
	maxReplicas = 1000
	// keysAtOnce is how many keys one round trip reads, so that it holds up no script for long.
	keysAtOnce = 200
)

// reader keeps what a member has read of the others, so that it reads each closed period once.
type reader struct {
	// mu is held for the whole of a view.
	mu sync.Mutex
	// peers are the other replicas, by id.
	peers map[string]*peer
}

// peer is another replica, as it was last read.
type peer struct {
	state
	// periods are those of its closed periods that were read, by number.
	periods map[int]activity.Period
}

// numbersSince returns the numbers of the closed periods that ended after a Unix time by Redis's clock.
func (p *peer) numbersSince(redisTime int64) (numbers []int) {
	for i, end := range p.Ends {
		if end-p.ClockAhead > redisTime {
			numbers = append(numbers, p.First+i)
		}
	}
	return numbers
}

// read brings the peers up to date, with their periods since a Unix time by Redis's clock.
// If it fails, they stay as far as it got.
func (m *Member) read(ctx context.Context, since int64) error {
	if m.options.Redis == nil {
		return nil
	}
	if err := m.writer.latestErr(); err != nil {
		return err // a read would only wait for the same error
	}
	if err := m.readStates(ctx); err != nil {
		return err
	}

	wanted := map[string]func(activity.Period){}
	for id, p := range m.reader.peers {
		maps.DeleteFunc(p.periods, func(number int, _ activity.Period) bool { return number < p.First })
		for _, number := range p.numbersSince(since) {
			if _, known := p.periods[number]; !known {
				wanted[m.keys.period(id, number)] = func(period activity.Period) { p.periods[number] = period }
			}
		}
	}
	return fetch(ctx, m.options.Redis, wanted)
}

// readStates makes the peers those that Redis lists, and reads the states that have changed.
func (m *Member) readStates(ctx context.Context) error {
	listCtx, cancel := context.WithTimeout(ctx, roundTripTime)
	defer cancel()
	listed, err := m.options.Redis.ZRangeWithScores(listCtx, m.keys.ids(), -maxReplicas, -1).Result()
	if err != nil {
		return err
	}

	peers := map[string]*peer{}
	wanted := map[string]func(state){}
	for _, entry := range listed {
		id, _ := entry.Member.(string)
		known := m.reader.peers[id]
		if known != nil {
			peers[id] = known
		}
		isCurrent := known != nil && known.WrittenAt == int64(entry.Score)
		if id == m.id || isCurrent {
			continue
		}
		wanted[m.keys.state(id)] = func(latest state) {
			if known == nil {
				peers[id] = &peer{periods: map[int]activity.Period{}}
			}
			peers[id].state = latest
		}
	}
	m.reader.peers = peers
	return fetch(ctx, m.options.Redis, wanted)
}

// fetch reads keys, and gives each one's value to its function. It passes over a key
// that is missing or cannot be decoded.
func fetch[Value state | activity.Period](ctx context.Context, client redis.UniversalClient, wanted map[string]func(Value)) error {
	for keys := range slices.Chunk(slices.Collect(maps.Keys(wanted)), keysAtOnce) {
		for i, reply := range getAll(ctx, client, keys) {
			text, err := reply.Bytes()
			if errors.Is(err, redis.Nil) {
				continue
			}
			if err != nil {
				return err
			}
			var value Value
			if err := json.Unmarshal(text, &value); err == nil {
				wanted[keys[i]](value)
			}
		}
	}
	return nil
}

// getAll reads keys in one round trip. MGET would not do, since they lie in different Cluster slots.
func getAll(ctx context.Context, client redis.UniversalClient, keys []string) []*redis.StringCmd {
	ctx, cancel := context.WithTimeout(ctx, roundTripTime)
	defer cancel()
	reads := client.Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = reads.Get(ctx, key)
	}
	_, _ = reads.Exec(ctx) // each reply has its own error
	return replies
}
