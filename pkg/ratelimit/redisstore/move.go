package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// chargesPerMoveCall keeps a move from holding up the requests that Redis decides meanwhile.
const chargesPerMoveCall = 200

// readScript returns the values of the keys after a routing key.
const readScript = "return redis.call('MGET', unpack(KEYS, 2))"

var moveScript = join("movestart", "shared", "move")

// Move takes one usage from a key of its own into a shared value.
type Move struct {
	// From is that key.
	From string
	// Charges cost nothing, and have a SharedKey. There is one for each bucket of a group, or one for a window.
	Charges []ratelimit.Charge
	// Missing is needed for a quota, of which that key has only a total, as of any window. It returns what
	// the quota's present counts lack of that.
	Missing func(total int64, present *ratelimit.Counts) ratelimit.Parts
}

// foundMove is a move for which Redis has a value under From.
type foundMove struct {
	*Move
	older step.Older
	// present is the result of reading the usage in the shared value.
	present ratelimit.Result
}

// Move raises usages to what their older keys hold, and returns how many have such a key. It lowers
// none and leaves the older keys as they are, so replicas may repeat it, or do it at the same time.
func (s *Store) Move(ctx context.Context, moves []Move) (int, error) {
	found, err := s.readOlder(ctx, moves)
	if err != nil {
		return 0, err
	}
	for some := range slices.Chunk(found, chargesPerMoveCall) {
		// A usage is overtaken only if it was absent, so the second round writes it.
		for len(some) > 0 {
			if some, err = s.moveFound(ctx, some); err != nil {
				return 0, err
			}
		}
	}
	return len(found), nil
}

// readOlder reads the older keys, with a script for each run of moves that have one hash tag.
func (s *Store) readOlder(ctx context.Context, moves []Move) (found []foundMove, _ error) {
	pipe := s.client.Pipeline()
	var replies []*redis.Cmd
	for rest := moves; len(rest) > 0; {
		tag, keys := tagOf(rest[0].From), []string{s.routingKey(rest[0].From)}
		continuesRun := func() bool { return len(rest) > 0 && tagOf(rest[0].From) == tag }
		for ; continuesRun() && len(keys) < chargesPerMoveCall; rest = rest[1:] {
			keys = append(keys, s.prefix+rest[0].From)
		}
		replies = append(replies, pipe.Eval(ctx, readScript, keys))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}

	var values []any
	for _, reply := range replies {
		list, err := reply.Slice()
		if err != nil {
			return nil, err
		}
		values = append(values, list...)
	}
	for i := range moves {
		if value, _ := values[i].(string); value != "" { // it is nil for a key that is absent
			found = append(found, foundMove{Move: &moves[i], older: step.Older(value)})
		}
	}
	return found, nil
}

// moveFound carries moves out. It returns those whose usage was first written after it had read it.
func (s *Store) moveFound(ctx context.Context, moves []foundMove) (overtaken []foundMove, _ error) {
	reads := make([]ratelimit.Charge, len(moves))
	for i, move := range moves {
		reads[i] = move.Charges[0]
		reads[i].Shadow = true // so that one which is used up refuses nothing
	}
	results, err := s.Spend(ctx, reads)
	if err != nil {
		return nil, err
	}

	var raises []ratelimit.Charge
	var others []foundMove
	for i, move := range moves {
		move.present = results[i]
		if reads[i].Quota != nil {
			raises = append(raises, move.raise(reads[i]))
		} else {
			others = append(others, move)
		}
	}
	if _, err := s.Spend(ctx, raises); err != nil {
		return nil, err
	}
	return s.writeMerged(ctx, others)
}

// raise returns the charge that reads a quota, with a floor that has what its counts lack.
func (m *foundMove) raise(read ratelimit.Charge) ratelimit.Charge {
	counts := m.present.Quota.Counts
	missing := m.Missing(m.older.Used(&read, m.present.At), &counts)
	counts.Add(&ratelimit.Entry{Span: counts.Span, Epoch: counts.Epoch, Added: missing}, false)
	read.Quota = new(*read.Quota)
	read.Quota.Keeper = fixedFloor{counts}
	return read
}

// fixedFloor is a [ratelimit.Keeper] that keeps nothing.
type fixedFloor struct{ counts ratelimit.Counts }

func (f fixedFloor) Floor(bool) ratelimit.Floor { return ratelimit.Floor{Counts: f.counts} }
func (fixedFloor) Learn(*ratelimit.Counts)      {}
func (fixedFloor) Expect(*ratelimit.Entry)      {}

func (fixedFloor) Keep(_, _ *ratelimit.Entry, _ ratelimit.Terms, _ ratelimit.Fate) {}

// writeMerged is [Store.moveFound] for buckets and windows that have been read.
func (s *Store) writeMerged(ctx context.Context, moves []foundMove) (overtaken []foundMove, _ error) {
	pipe := s.client.Pipeline()
	replies := make([]*redis.Cmd, len(moves))
	for i, move := range moves {
		c, present := &move.Charges[0], &move.present
		if usage, expiry := move.older.Merge(present.Usage, move.Charges, present.At); usage != "" {
			// Sending the text spares each node behind a proxy from having to know the script.
			replies[i] = pipe.Eval(ctx, moveScript.text, []string{s.routingKey(c.SharedKey), s.prefix + c.SharedKey},
				uint64(entryNameOf(c)), string(usage), int64(expiry), int64(present.At), present.Usage != "")
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	for i, reply := range replies {
		if reply != nil && reply.Val() == int64(0) {
			overtaken = append(overtaken, moves[i])
		}
	}
	return overtaken, nil
}
