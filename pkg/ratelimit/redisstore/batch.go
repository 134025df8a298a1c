package redisstore

import (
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

// replay fills in the calls' results by repeating in Go, on the values that the
// script found, what the script did.
func (b *batch) replay() error {
	reply, err := b.cmd.Slice()
	if err != nil {
		return err
	}
	if len(reply) != len(b.firsts)+1 {
		return errBadReply
	}
	packedTime, _ := reply[len(b.firsts)].(string)
	if len(packedTime) != 8 {
		return errBadReply
	}
	now := ratelimit.Time(math.Float64frombits(binary.BigEndian.Uint64([]byte(packedTime))))

	byKey := make([]ratelimit.Cell, len(b.firsts))
	for i := range byKey {
		value, _ := reply[i].(string)
		byKey[i].Usage = ratelimit.Usage(value)
	}
	cells := make([]*ratelimit.Cell, len(b.keyOf))
	for i, key := range b.keyOf {
		cells[i] = &byKey[key]
	}
	results := make([]ratelimit.Result, len(cells))
	rest := results
	for _, c := range b.calls {
		n := len(c.charges)
		c.results = rest[:n:n]
		ratelimit.Step{Now: now, Patience: c.patience}.Apply(c.charges, cells[:n], c.results)
		cells, rest = cells[n:], rest[n:]
	}
	// All were decided at one time, so all show what is stored at its end.
	last := make([]*ratelimit.Result, len(byKey))
	for i, key := range slices.Backward(b.keyOf) {
		if last[key] == nil {
			last[key] = &results[i]
		}
		results[i].Usage, results[i].Expiry = last[key].Usage, last[key].Expiry
	}
	return nil
}
