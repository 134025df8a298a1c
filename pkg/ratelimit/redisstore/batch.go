package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// batch is the calls that share one run of the script.
type batch struct {
	calls []*call
	// keys are the distinct keys, and keyOf each charge's index into them.
	keys  []string
	keyOf []uint16
	// packed is the script's first argument: a count of terms, the terms, and
	// then for each call a count of charges and their key and term numbers.
	packed []byte
	cmd    *redis.Cmd
}

// terms are all of a charge but its key.
type terms struct {
	limit           ratelimit.Limit
	amount, ceiling ratelimit.Amount
	receiptAt       ratelimit.Time
	pool            uint16
	op              ratelimit.Op
	overdraft       ratelimit.Overdraft
	shadow          bool
}

func termsOf(c *ratelimit.Charge, patience time.Duration) terms {
	t := terms{
		limit: c.Limit, amount: c.Amount(), ceiling: c.Ceiling(patience),
		pool: c.Pool, op: c.Op, overdraft: c.Overdraft, shadow: c.Shadow,
	}
	if c.Op == ratelimit.Undo {
		t.ceiling, t.receiptAt = c.Receipt.Used+c.Receipt.Extra, c.Receipt.At
	}
	return t
}

func (t *terms) appendTo(b []byte) []byte {
	var shadow byte
	if t.shadow {
		shadow = 1
	}
	l := &t.limit
	b = append(b, byte(l.Algorithm), byte(t.op), byte(t.overdraft), shadow)
	b = binary.BigEndian.AppendUint16(b, t.pool)
	b = binary.BigEndian.AppendUint16(b, uint16(l.Window.Months()))
	for _, number := range [...]float64{
		float64(l.Capacity()), l.DrainRate(),
		float64(l.Window.Length().Microseconds()), float64(l.Window.Origin().Microseconds()),
		float64(l.Linger().Microseconds()), float64(t.amount), float64(t.ceiling), float64(t.receiptAt),
	} {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(number))
	}
	return b
}

// packer packs batches. It is kept between them for the sake of its maps.
type packer struct {
	keys     map[string]uint16
	terms    map[terms]uint16
	requests []byte
}

func newPacker() *packer {
	return &packer{keys: map[string]uint16{}, terms: map[terms]uint16{}}
}

func (p *packer) pack(calls []*call) *batch {
	b := &batch{
		calls: calls, packed: make([]byte, 2, 128+6*len(calls)),
		keys: make([]string, 0, len(calls)), keyOf: make([]uint16, 0, len(calls)),
	}
	for _, c := range calls {
		p.requests = binary.BigEndian.AppendUint16(p.requests, uint16(len(c.charges)))
		for i := range c.charges {
			charge := &c.charges[i]
			key, ok := p.keys[charge.Key]
			if !ok {
				key = uint16(len(b.keys))
				p.keys[charge.Key], b.keys = key, append(b.keys, charge.Key)
			}
			t := termsOf(charge, c.patience)
			term, ok := p.terms[t]
			if !ok {
				term = uint16(len(p.terms))
				p.terms[t], b.packed = term, t.appendTo(b.packed)
			}
			b.keyOf = append(b.keyOf, key)
			// Lua counts from 1.
			p.requests = binary.BigEndian.AppendUint16(p.requests, key+1)
			p.requests = binary.BigEndian.AppendUint16(p.requests, term+1)
		}
	}
	binary.BigEndian.PutUint16(b.packed, uint16(len(p.terms)))
	b.packed = append(b.packed, p.requests...)
	clear(p.keys)
	clear(p.terms)
	p.requests = p.requests[:0]
	return b
}

// sendOnce is a command that go-redis never resends. By default it does so
// after a lost reply, which would charge the whole batch twice.
type sendOnce struct{ *redis.Cmd }

func (sendOnce) NoRetry() bool { return true }

// command returns the call of the script, by its hash or with its text.
func (b *batch) command(ctx context.Context, s *Store, withText bool) redis.Cmder {
	args := make([]any, 0, len(b.keys)+5)
	if withText {
		args = append(args, "eval", spendText, len(b.keys))
	} else {
		args = append(args, "evalsha", spendHash, len(b.keys))
	}
	for _, key := range b.keys {
		args = append(args, s.prefix+key)
	}
	args = append(args, b.packed)
	if s.options.Now != nil {
		args = append(args, s.options.Now().UnixMicro())
	}
	b.cmd = redis.NewCmd(ctx, args...)
	b.cmd.SetFirstKeyPos(3)
	return sendOnce{b.cmd}
}

var errBadReply = errors.New("the script's reply has the wrong shape")

// replay fills in the calls' results by repeating in Go, on the values that the
// script found, what the script did.
func (b *batch) replay() error {
	reply, err := b.cmd.Slice()
	if err != nil {
		return err
	}
	if len(reply) != 2 {
		return errBadReply
	}
	now, hasTime := reply[0].(int64)
	found, _ := reply[1].([]any)
	if !hasTime || len(found) != len(b.keys) {
		return errBadReply
	}
	own := make([]ratelimit.Cell, len(found))
	for i := range found {
		value, _ := found[i].(string)
		own[i].Usage = decodeUsage(value)
	}
	cells := make([]*ratelimit.Cell, len(b.keyOf))
	for i, key := range b.keyOf {
		cells[i] = &own[key]
	}
	results := make([]ratelimit.Result, len(cells))
	for _, c := range b.calls {
		n := len(c.charges)
		c.results = results[:n:n]
		ratelimit.Step{Now: ratelimit.Time(now), Patience: c.patience}.Apply(c.charges, cells[:n], c.results)
		cells, results = cells[n:], results[n:]
	}
	return nil
}

// decodeUsage reads a value of format 1: big-endian integers for the time (7
// bytes), then either the amount used (5) or that and the extra amount (7 each).
func decodeUsage(value string) ratelimit.Usage {
	number := func(digits string) (n int64) {
		for i := range len(digits) {
			n = n<<8 | int64(digits[i])
		}
		return n
	}
	switch len(value) {
	case 12:
		return ratelimit.Usage{At: ratelimit.Time(number(value[:7])), Used: ratelimit.Amount(number(value[7:]))}
	case 21:
		return ratelimit.Usage{
			At: ratelimit.Time(number(value[:7])), Used: ratelimit.Amount(number(value[7:14])),
			Extra: ratelimit.Amount(number(value[14:])),
		}
	}
	return ratelimit.Usage{}
}
