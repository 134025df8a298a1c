package redisstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// batch is the calls that share one run of a script.
type batch struct {
	calls []*call
	// script is spendScript or markScript.
	script *script
	// keys has each distinct key, without its prefix.
	keys []string
	// usages has each distinct usage. usageIndexes has, for each charge of each call, the index of its own.
	usages       []usagePlace
	usageIndexes []uint16
	// floors backs those of the calls.
	floors []ratelimit.Floor
	// packed is the script's first argument.
	packed []byte
	// spansTags is set if the keys may have several hash tags. Then connection is
	// the number of the connection at which that was known to be safe.
	spansTags  bool
	connection uint64
	// cmd is the latest command that was sent for the batch. It holds the reply.
	cmd *redis.Cmd
}

// batchPool lets a batch reuse the memory of an earlier one.
var batchPool = sync.Pool{New: func() any { return new(batch) }}

// newBatch returns a batch for calls that spend. They have yet to be packed.
func newBatch(calls []*call) *batch {
	b := batchPool.Get().(*batch)
	b.calls, b.script = calls, spendScript
	return b
}

// release gives up the batch's memory. Its calls must have their results or their error.
func (b *batch) release() {
	*b = batch{keys: b.keys[:0], usages: b.usages[:0], usageIndexes: b.usageIndexes[:0], floors: b.floors[:0], packed: b.packed[:0]}
	batchPool.Put(b)
}

// usagePlace says where a usage is stored: under the key with an index in keys, and there under a name.
type usagePlace struct {
	key  uint16
	name entryName
}

// order sorts usages by their key, and then by their name.
func (u usagePlace) order() uint64 { return uint64(u.key)<<(8*nameBytes) | uint64(u.name) }

// sendOnce is a command that go-redis never resends. By default it does so
// after a lost reply, which would charge the whole batch twice.
type sendOnce struct{ *redis.Cmd }

func (sendOnce) NoRetry() bool { return true }

// command returns the command that runs the script, by its hash or with its text.
func (b *batch) command(ctx context.Context, s *Store, withText bool) redis.Cmder {
	hasRoutingKey := !b.spansTags && s.cluster == nil
	keyCount := len(b.keys)
	if hasRoutingKey {
		keyCount++
	}
	args := make([]any, 0, keyCount+4)
	if withText {
		args = append(args, "eval", b.script.text, keyCount)
	} else {
		args = append(args, "evalsha", b.script.hash, keyCount)
	}
	if hasRoutingKey {
		args = append(args, s.routingKey(b.keys[0]))
		b.markRoutingKey()
	}
	for _, key := range b.keys {
		args = append(args, s.prefix+key)
	}
	if b.spansTags {
		args = append(args, guardedArgument{b, &s.endpoint})
	} else {
		args = append(args, b.packed)
	}
	b.cmd = redis.NewCmd(ctx, args...)
	b.cmd.SetFirstKeyPos(3)
	return sendOnce{b.cmd}
}

// readReply puts the usages that the script found into their states, and returns
// the script's time. lua/start.lua describes the two shapes of a reply.
func (b *batch) readReply(states []step.State) (ratelimit.Time, error) {
	const timeBytes = 8
	var packedTime string
	switch reply := b.cmd.Val().(type) {
	case string:
		if len(b.keys) == 1 && len(reply) >= timeBytes {
			packedTime = reply[:timeBytes]
			for i, usage := range b.usages {
				states[i].Usage = usageIn(reply[timeBytes:], usage.name)
			}
		}
	case []any:
		if len(reply) == len(b.keys)+1 {
			for i, usage := range b.usages {
				value, _ := reply[usage.key].(string) // nil for a key that does not exist
				states[i].Usage = usageIn(value, usage.name)
			}
			packedTime, _ = reply[len(b.keys)].(string)
		}
	}
	if len(packedTime) != timeBytes {
		return 0, cmp.Or(b.cmd.Err(), errBadReply)
	}
	return ratelimit.Time(math.Float64frombits(binary.BigEndian.Uint64([]byte(packedTime)))), nil
}

// replayer works out the results of batches. It is kept between them for the sake of its buffers.
type replayer struct {
	stateByUsage      []step.State
	stateByCharge     []*step.State
	lastResultByUsage []*ratelimit.Result
}

// zeroed returns n zero items, in the memory of old if they fit.
func zeroed[T any](old []T, n int) []T { return append(old[:0], make([]T, n)...) }

// replay fills in the calls' results. It repeats in Go what the script did, on the
// values that the script found.
func (r *replayer) replay(b *batch) error {
	if b.script == markScript {
		return b.replayMarks()
	}
	r.stateByUsage = zeroed(r.stateByUsage, len(b.usages))
	now, err := b.readReply(r.stateByUsage)
	if err != nil {
		return err
	}
	r.stateByCharge = r.stateByCharge[:0]
	for _, usage := range b.usageIndexes {
		r.stateByCharge = append(r.stateByCharge, &r.stateByUsage[usage])
	}
	results := make([]ratelimit.Result, len(b.usageIndexes))
	from := 0
	for _, c := range b.calls {
		to := from + len(c.charges)
		c.results = results[from:to:to]
		step.Step{Now: now, MaxHold: c.maxHold, Floors: c.floors}.Apply(c.charges, r.stateByCharge[from:to], c.results)
		from = to
	}

	// All results have the same time, so all must show what is stored at the end of the batch.
	r.lastResultByUsage = zeroed(r.lastResultByUsage, len(b.usages))
	for i, usage := range slices.Backward(b.usageIndexes) {
		if r.lastResultByUsage[usage] == nil {
			r.lastResultByUsage[usage] = &results[i]
		}
		last := r.lastResultByUsage[usage]
		results[i].Usage, results[i].Expiry = last.Usage, last.Expiry
	}
	return nil
}

// routingKey returns the first key of every script for a key's hash tag. It is never stored.
// A proxy sends a script to the node of its first key, and may not know of hash tags.
func (s *Store) routingKey(key string) string { return s.prefix + "{" + tagOf(key) + "}" }
