package redisstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// batch is the calls that share one run of the script.
type batch struct {
	calls []*call
	// firsts has the first charge of each distinct key, and keyOf has each charge's index into it.
	firsts []*ratelimit.Charge
	keyOf  []uint16
	// packed is the script's first argument.
	packed []byte
	// spansTags is set if the keys may have several hash tags, as was safe as of connection.
	spansTags  bool
	connection uint64
	cmd        *redis.Cmd
}

// sendOnce is a command that go-redis never resends. By default it does so
// after a lost reply, which would charge the whole batch twice.
type sendOnce struct{ *redis.Cmd }

func (sendOnce) NoRetry() bool { return true }

// command returns the call of the script, by its hash or with its text.
func (b *batch) command(ctx context.Context, s *Store, withText bool) redis.Cmder {
	program := spendScript
	var old format1Keys
	if s.ReadsFormat1() {
		old = format1KeysOf(b.firsts)
	}
	if len(old.keys) > 0 {
		program = format1Script
	}

	// A proxy sends a script to its first key's node, and may not know of hash
	// tags. So all of a tag's scripts begin with one key, which stays unused.
	routed := !b.spansTags && s.cluster == nil
	keyCount := len(b.firsts) + len(old.keys)
	if routed {
		keyCount++
	}
	args := make([]any, 0, keyCount+5)
	if withText {
		args = append(args, "eval", program.text, keyCount)
	} else {
		args = append(args, "evalsha", program.hash, keyCount)
	}
	if routed {
		args = append(args, s.prefix+"{"+tagOf(b.firsts[0].Key)+"}")
	}
	for _, charge := range b.firsts {
		args = append(args, s.prefix+charge.Key)
	}
	for _, key := range old.keys {
		args = append(args, s.prefix+key)
	}
	b.setRouted(routed)
	if b.spansTags {
		args = append(args, whileWhole{b, &s.endpoint})
	} else {
		args = append(args, b.packed)
	}
	if len(old.keys) > 0 {
		args = append(args, old.owners)
	}
	b.cmd = redis.NewCmd(ctx, args...)
	b.cmd.SetFirstKeyPos(3)
	return sendOnce{b.cmd}
}

// readReply puts the values that the script found in a cell for each key, and returns its time.
func (b *batch) readReply(byKey []ratelimit.Cell) (ratelimit.Time, error) {
	const timeBytes = 8
	var packedTime string
	switch reply := b.cmd.Val().(type) {
	case string:
		if len(byKey) == 1 && len(reply) >= timeBytes {
			packedTime, byKey[0].Usage = reply[:timeBytes], ratelimit.Usage(reply[timeBytes:])
		}
	case []any:
		if len(reply) == len(byKey)+1 {
			for i := range byKey {
				value, _ := reply[i].(string)
				byKey[i].Usage = ratelimit.Usage(value)
			}
			packedTime, _ = reply[len(byKey)].(string)
		}
	}
	if len(packedTime) != timeBytes {
		return 0, cmp.Or(b.cmd.Err(), errBadReply)
	}
	return ratelimit.Time(math.Float64frombits(binary.BigEndian.Uint64([]byte(packedTime)))), nil
}

// replayer holds the memory that one replay after another works in.
type replayer struct {
	byKey []ratelimit.Cell
	cells []*ratelimit.Cell
	last  []*ratelimit.Result
}

// zeroed returns n zero items, in the memory of old if they fit.
func zeroed[T any](old []T, n int) []T { return append(old[:0], make([]T, n)...) }

// replay fills in the calls' results by repeating in Go, on the values that the
// script found, what the script did.
func (r *replayer) replay(b *batch) error {
	r.byKey, r.last = zeroed(r.byKey, len(b.firsts)), zeroed(r.last, len(b.firsts))
	now, err := b.readReply(r.byKey)
	if err != nil {
		return err
	}
	r.cells = r.cells[:0]
	for _, key := range b.keyOf {
		r.cells = append(r.cells, &r.byKey[key])
	}
	results := make([]ratelimit.Result, len(r.cells))
	from := 0
	for _, c := range b.calls {
		to := from + len(c.charges)
		c.results = results[from:to:to]
		ratelimit.Step{Now: now, Patience: c.patience}.Apply(c.charges, r.cells[from:to], c.results)
		from = to
	}

	// All were decided at one time, so all show what is stored at its end.
	for i, key := range slices.Backward(b.keyOf) {
		if r.last[key] == nil {
			r.last[key] = &results[i]
		}
		results[i].Usage, results[i].Expiry = r.last[key].Usage, r.last[key].Expiry
	}
	return nil
}
