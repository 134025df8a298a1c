package fleet

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/observe/activity"
)

const (
	publishInterval = time.Second
	// periodsAtOnce bounds the closed periods of one write. After a long outage the rest follow in the next.
	periodsAtOnce = 60
	// periodsInDoubt is how many periods are written again after an error, since a failover loses the latest writes.
	periodsInDoubt = 2
	// maxErrorLength is the most bytes of an error's text that are shared.
	maxErrorLength = 2000
)

// listScript puts the id ARGV[1] in the list, and removes those that have not written for ARGV[2]
// milliseconds. It returns Redis's time in microseconds, and 1 if the id was not there before.
var listScript = redis.NewScript(`
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local added = redis.call('ZADD', KEYS[1], string.format('%d', now), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now - ARGV[2] * 1000))
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return {string.format('%d', now), string.format('%d', added)}`)

// writer is how far a member has got with publishing.
type writer struct {
	// mu is held for the whole of a write.
	mu sync.Mutex
	// next is the number of the first closed period that Redis may lack.
	next int
	// joined is set by the first write that succeeds, and stopped by [Member.Leave].
	joined, stopped bool

	// A view reads these two without waiting for a write.
	clockAhead atomic.Int64
	err        atomic.Pointer[error]
}

// latestErr returns why the latest write failed, or nil.
func (w *writer) latestErr() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Publish writes this replica's state, and the periods that Redis lacks. The member must have a Redis.
func (m *Member) Publish(ctx context.Context) error {
	w := &m.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*roundTripTime)
	defer cancel()

	err := m.write(ctx)
	isFirstFailure := err != nil && w.latestErr() == nil
	if isFirstFailure {
		w.next -= periodsInDoubt
	}
	w.joined = w.joined || err == nil
	w.err.Store(&err)
	return err
}

// Leave publishes this replica's last figures, and that it has stopped. Call it after
// the last request. If Redis is away, the others see the replica as silent instead.
func (m *Member) Leave(ctx context.Context) {
	w := &m.writer
	if w.latestErr() != nil {
		return // a shutdown must not wait for a Redis that hangs
	}
	w.mu.Lock()
	w.stopped = true
	joined := w.joined
	w.mu.Unlock()
	if joined {
		_ = m.Publish(ctx)
	}
}

func (m *Member) write(ctx context.Context) error {
	w, client := &m.writer, m.options.Redis
	reply, err := listScript.Run(ctx, client, []string{m.keys.ids()}, m.id, lifetime.Milliseconds()).Int64Slice()
	if err != nil {
		return err
	}
	redisTime, wasUnlisted := time.UnixMicro(reply[0]), reply[1] == 1
	w.clockAhead.Store(int64(m.options.Clock.Now().Sub(redisTime) / time.Second))
	if wasUnlisted {
		w.next = 0 // Redis is new, or has lost its data
	}

	history := m.options.Activity.History()
	from := max(w.next, history.First)
	to := min(from+periodsAtOnce, history.First+len(history.Closed))
	writes := client.Pipeline()
	for number := from; number < to; number++ {
		period := history.Closed[number-history.First].Trimmed(sharedListLength)
		writes.Set(ctx, m.keys.period(m.id, number), encode(period), lifetime)
	}
	writes.Set(ctx, m.keys.state(m.id), encode(m.ownState(history, redisTime)), lifetime)
	if _, err := writes.Exec(ctx); err != nil {
		return err
	}
	w.next = to
	return nil
}

func (m *Member) ownState(history activity.History, redisTime time.Time) state {
	own := state{
		Health: m.options.Health(), Stopped: m.writer.stopped,
		WrittenAt: redisTime.UnixMicro(), ClockAhead: m.writer.clockAhead.Load(),
		First: history.First, Open: history.Open.Trimmed(sharedListLength),
	}
	for _, period := range history.Closed {
		own.Ends = append(own.Ends, period.End)
	}
	for _, text := range []*string{&own.Health.Store.Error, &own.Health.Database.Error, &own.Health.Rules.Error} {
		if len(*text) > maxErrorLength {
			*text = strings.ToValidUTF8((*text)[:maxErrorLength], "") + "…"
		}
	}
	return own
}

func encode[Value state | activity.Period](value Value) []byte {
	text, _ := json.Marshal(value) // these types always marshal
	return text
}
