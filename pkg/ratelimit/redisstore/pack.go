package redisstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// terms are all of a charge but its key.
type terms struct {
	limit           ratelimit.Limit
	group           *ratelimit.Group
	amount, ceiling ratelimit.Amount
	// spentAt is the time of the cost that an undo takes back.
	spentAt   ratelimit.Time
	pool      uint16
	place     uint8
	op        ratelimit.Op
	overdraft ratelimit.Overdraft
	shadow    bool
}

func termsOf(c *ratelimit.Charge, patience time.Duration) terms {
	t := terms{
		limit: c.Limit, group: c.Group, amount: c.Amount(), ceiling: c.Ceiling(patience),
		pool: c.Pool, place: c.Place, op: c.Op, overdraft: c.Overdraft, shadow: c.Shadow,
	}
	if c.Op == ratelimit.Undo {
		t.ceiling, t.spentAt = c.Undoes.Level, c.Undoes.At
	}
	return t
}

// packer writes the script's argument, which lua/start.lua and lua/spend.lua read:
//
//	whether the first key is only for routing; the time, for tests; the number of keys
//	where the next line begins; whether the batch is plain, and if so its records
//	the numbers of groups and of terms
//	each group of buckets: its header
//	each distinct set of terms
//	each call: its number of charges, and for each the numbers of its key and its terms
//
// Things are numbered from 1, as Lua does. A packer is kept between batches for
// the sake of its maps and buffers.
type packer struct {
	keyNumbers   map[string]uint16
	groupNumbers map[string]uint16
	termNumbers  map[terms]uint16
	// tags is for sorting calls by their hash tag.
	tags map[string]int

	groups, terms, calls, packed []byte

	// now is the time on this replica's clock, or the test's.
	now          ratelimit.Time
	plainness    plainness
	plainKeys    []plainKey
	plainRecords [][plainBytes]byte // for each set of terms
}

func newPacker() *packer {
	return &packer{
		keyNumbers: map[string]uint16{}, groupNumbers: map[string]uint16{}, termNumbers: map[terms]uint16{},
		tags: map[string]int{},
	}
}

// pack makes a batch of calls. A testTime of 0 leaves the time to Redis.
func (p *packer) pack(calls []*call, testTime ratelimit.Time) *batch {
	b := &batch{calls: calls, firsts: make([]*ratelimit.Charge, 0, len(calls)), keyOf: make([]uint16, 0, len(calls))}
	p.now, p.plainness = cmp.Or(testTime, ratelimit.TimeOf(time.Now())), plainIndependent
	for _, c := range calls {
		p.calls = appendNumbers(p.calls, uint16(len(c.charges)))
		if len(c.charges) > 1 {
			p.plainness = min(p.plainness, plainTogether)
		}
		for i := range c.charges {
			charge := &c.charges[i]
			key := p.keyNumbers[charge.Key]
			if key == 0 {
				b.firsts = append(b.firsts, charge)
				key = uint16(len(b.firsts))
				p.keyNumbers[charge.Key] = key
			}
			b.keyOf = append(b.keyOf, key-1)
			terms := p.termNumber(charge, c.patience)
			p.calls = appendNumbers(p.calls, key, terms)
			p.countPlain(key, terms)
		}
	}

	p.packed = append(p.packed[:0], 0)
	p.packed = appendDoubles(p.packed, int64(testTime))
	p.packed = appendNumbers(p.packed, uint16(len(b.firsts)))
	offsetAt := len(p.packed)
	p.packed = p.appendPlain(append(p.packed, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(p.packed[offsetAt:], uint32(len(p.packed)+1))
	p.packed = appendNumbers(p.packed, uint16(len(p.groupNumbers)), uint16(len(p.termNumbers)))
	p.packed = append(p.packed, p.groups...)
	p.packed = append(p.packed, p.terms...)
	p.packed = append(p.packed, p.calls...)
	b.packed = bytes.Clone(p.packed)

	clear(p.keyNumbers)
	clear(p.groupNumbers)
	clear(p.termNumbers)
	p.groups, p.terms, p.calls = p.groups[:0], p.terms[:0], p.calls[:0]
	p.plainKeys, p.plainRecords = p.plainKeys[:0], p.plainRecords[:0]
	return b
}

// setRouted tells the script whether its first key is only for a proxy to route by.
func (b *batch) setRouted(routed bool) {
	if routed {
		b.packed[0] = 1
	}
}

// termNumber adds a charge's terms to the batch, unless it has them already.
func (p *packer) termNumber(c *ratelimit.Charge, patience time.Duration) uint16 {
	t := termsOf(c, patience)
	if number := p.termNumbers[t]; number != 0 {
		return number
	}
	var shadow byte
	if t.shadow {
		shadow = 1
	}
	l := &t.limit
	// A limit is empty where not even a look, which costs nothing, would fit.
	look := ratelimit.Charge{Limit: *l}
	p.terms = append(p.terms, byte(t.op), byte(t.overdraft), shadow, t.place)
	p.terms = appendNumbers(p.terms, t.pool, p.groupNumber(c))
	p.terms = appendDoubles(p.terms, int64(t.amount), int64(t.ceiling), int64(look.Ceiling(0)), int64(t.spentAt))
	if w := &l.Window; !l.IsBucket() {
		p.terms = append(p.terms, byte(l.Algorithm))
		p.terms = appendNumbers(p.terms, uint16(w.Months()))
		p.terms = appendDoubles(p.terms, w.Length().Microseconds(), w.Origin().Microseconds(), l.Linger().Microseconds(), int64(w.FormerEnd))
	}
	number := uint16(len(p.termNumbers) + 1)
	p.termNumbers[t] = number
	p.plainRecords = append(p.plainRecords, [plainBytes]byte{})
	if plainRecord(p.plainRecords[number-1][:0], c, &t, p.now) == nil {
		p.plainness = notPlain
	}
	return number
}

// groupNumber adds a charge's buckets to the batch, unless it has them already. It is 0 for a window.
func (p *packer) groupNumber(c *ratelimit.Charge) uint16 {
	if !c.Limit.IsBucket() {
		return 0
	}
	header := c.AppendHeader(make([]byte, 0, 128))
	number := p.groupNumbers[string(header)]
	if number == 0 {
		number = uint16(len(p.groupNumbers) + 1)
		p.groupNumbers[string(header)] = number
		p.groups = append(appendNumbers(p.groups, uint16(len(header))), header...)
	}
	return number
}

func appendNumbers(b []byte, numbers ...uint16) []byte {
	for _, number := range numbers {
		b = binary.BigEndian.AppendUint16(b, number)
	}
	return b
}

func appendDoubles(b []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(float64(number)))
	}
	return b
}
