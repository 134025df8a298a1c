package redisstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// params are all that the script needs of a charge, other than its key. Most charges
// of a batch have the same, so each distinct set is sent once.
type params struct {
	limit  ratelimit.Limit
	group  *ratelimit.Group
	carry  *ratelimit.Carry
	amount model.Amount
	// ceiling is the highest level at which the charge fits. For an undo it is the
	// level that the undone cost left, and spentAt is the time of that cost, or of
	// the result that a raise goes by.
	ceiling   model.Amount
	spentAt   ratelimit.Time
	pool      uint16
	mark      uint16
	place     uint8
	op        ratelimit.Op
	overdraft ratelimit.Overdraft
	shadow    bool
	// degraded is set for the undo of a cost that a fallback admitted.
	degraded bool
}

func paramsOf(c *ratelimit.Charge, maxHold time.Duration) params {
	p := params{
		limit: c.Limit, group: c.Group, carry: c.Carry, amount: step.AmountOf(c), ceiling: step.Ceiling(c, maxHold),
		pool: c.Pool, mark: c.Mark, place: c.Place, op: c.Op, overdraft: c.Overdraft, shadow: c.Shadow,
	}
	if c.Op == ratelimit.Undo || c.Op == ratelimit.Restore || c.Op == ratelimit.Raise {
		p.ceiling, p.spentAt, p.degraded = c.Undoes.Level, c.Undoes.At, c.Undoes.Degraded
	}
	return p
}

// packer writes the script's argument. In order, and with the file that reads each part:
//
//	lua/start.lua     whether the first key is only for routing
//	                  the time, for tests
//	                  the number of keys
//	                  where the part for spend.lua begins
//	                  the kind of fast path
//	lua/fastpath.lua  its records, if there is a fast path
//	lua/spend.lua     the number of groups, and of sets of params
//	                  each group of buckets: its header, and whether it is a former one
//	                  each set of params
//	                  each call: its number of charges, and for each the numbers of its key and its params
//
// Keys, groups and params are numbered from 1, as Lua does. A packer is kept between
// batches for the sake of its maps and buffers.
type packer struct {
	keyNumbers    map[string]uint16
	groupNumbers  map[string]uint16 // by what is sent of them
	paramsNumbers map[params]uint16
	// tagIndexes is for [Store.batchesOf], which sorts calls by their hash tag.
	tagIndexes map[string]int

	// groups, params and calls are parts of the argument, and packed is the whole.
	groups, params, calls, packed []byte

	// now is the time on this replica's clock, or the test's.
	now         ratelimit.Time
	fastPath    fastPath
	fastKeys    []fastKey               // for each key
	fastRecords [][fastRecordBytes]byte // for each set of params
}

func newPacker() *packer {
	return &packer{
		keyNumbers:    map[string]uint16{},
		groupNumbers:  map[string]uint16{},
		paramsNumbers: map[params]uint16{},
		tagIndexes:    map[string]int{},
	}
}

// pack makes a batch of calls. A testTime of 0 leaves the time to Redis.
func (p *packer) pack(calls []*call, testTime ratelimit.Time) *batch {
	b := &batch{
		calls:        calls,
		firstCharges: make([]*ratelimit.Charge, 0, len(calls)),
		keyIndexes:   make([]uint16, 0, len(calls)),
	}
	p.now = cmp.Or(testTime, ratelimit.TimeOf(time.Now()))
	p.fastPath = fastPathIndependent
	for _, c := range calls {
		p.addCall(b, c)
	}
	b.packed = p.argument(len(b.firstCharges), testTime)
	p.reset()
	return b
}

// addCall adds a call's charges to the batch and to the argument.
func (p *packer) addCall(b *batch, c *call) {
	p.calls = appendNumbers(p.calls, uint16(len(c.charges)))
	if len(c.charges) > 1 {
		p.fastPath = min(p.fastPath, fastPathJoint)
	}
	for i := range c.charges {
		charge := &c.charges[i]
		keyNumber := p.keyNumbers[charge.Key]
		if keyNumber == 0 {
			b.firstCharges = append(b.firstCharges, charge)
			keyNumber = uint16(len(b.firstCharges))
			p.keyNumbers[charge.Key] = keyNumber
		}
		b.keyIndexes = append(b.keyIndexes, keyNumber-1)
		paramsNumber := p.addParams(charge, c.maxHold)
		p.calls = appendNumbers(p.calls, keyNumber, paramsNumber)
		p.countForFastPath(keyNumber, paramsNumber)
	}
}

// argument joins the parts, and returns them in new memory.
func (p *packer) argument(keyCount int, testTime ratelimit.Time) []byte {
	b := p.packed[:0]
	b = append(b, 0) // see markRoutingKey
	b = appendDoubles(b, int64(testTime))
	b = appendNumbers(b, uint16(keyCount))
	offsetAt := len(b)
	b = append(b, 0, 0, 0, 0)
	b = p.appendFastPath(b)
	binary.BigEndian.PutUint32(b[offsetAt:], uint32(len(b)+1))
	b = appendNumbers(b, uint16(len(p.groupNumbers)), uint16(len(p.paramsNumbers)))
	b = append(b, p.groups...)
	b = append(b, p.params...)
	b = append(b, p.calls...)
	p.packed = b
	return bytes.Clone(b)
}

// reset empties the packer for the next batch.
func (p *packer) reset() {
	clear(p.keyNumbers)
	clear(p.groupNumbers)
	clear(p.paramsNumbers)
	p.groups, p.params, p.calls = p.groups[:0], p.params[:0], p.calls[:0]
	p.fastKeys, p.fastRecords = p.fastKeys[:0], p.fastRecords[:0]
}

// markRoutingKey tells the script that its first key is only for a proxy to route by.
func (b *batch) markRoutingKey() { b.packed[0] = 1 }

// addParams adds a charge's params unless the batch has them already, and returns their number.
func (p *packer) addParams(c *ratelimit.Charge, maxHold time.Duration) uint16 {
	set := paramsOf(c, maxHold)
	if number := p.paramsNumbers[set]; number != 0 {
		return number
	}
	number := uint16(len(p.paramsNumbers) + 1)
	p.paramsNumbers[set] = number

	l := &c.Limit
	p.params = append(p.params, byte(set.op), byte(set.overdraft), flagByte(set.shadow), set.place)
	p.params = appendNumbers(p.params, set.pool, p.addGroup(c))
	p.params = appendDoubles(p.params, int64(set.amount), int64(set.ceiling), int64(step.EmptyAbove(l)), int64(set.spentAt))
	switch l.Algorithm {
	case ratelimit.FixedWindow, ratelimit.SlidingWindow:
		p.params = appendWindow(p.params, c)
	case ratelimit.Concurrent:
		p.params = append(p.params, byte(l.Algorithm), flagByte(set.degraded))
		p.params = appendDoubles(p.params, l.Lease.Microseconds(), int64(step.SlotWidth(l)), step.LeaseRetention.Microseconds())
	case ratelimit.Once:
		p.params = append(p.params, byte(l.Algorithm))
		p.params = appendNumbers(p.params, set.mark)
		p.params = appendDoubles(p.params, l.Lease.Microseconds())
	}
	p.addFastRecord(c, &set)
	return number
}

func flagByte(flag bool) byte {
	if flag {
		return 1
	}
	return 0
}

// appendWindow appends a charge's window, whether it has a Carry, and if so that too.
func appendWindow(b []byte, c *ratelimit.Charge) []byte {
	l, w, carry := &c.Limit, c.Limit.Window, c.Carry
	b = append(b, byte(l.Algorithm))
	b = appendNumbers(b, uint16(w.Months()))
	b = appendDoubles(b, w.Length().Microseconds(), step.WindowOrigin(w).Microseconds(), step.Retention(c).Microseconds())
	b = appendDoubles(b, int64(step.FormerStart(w)), int64(w.FormerEnd))
	b = append(b, flagByte(carry != nil))
	if carry == nil {
		return b
	}
	least, above, most := step.ToAmount(l, carry.Least), step.ToAmount(l, carry.Above), step.ToAmount(l, carry.Most)
	return appendDoubles(b, int64(carry.Since), int64(least), int64(above), int64(most))
}

// addGroup adds a charge's buckets unless the batch has them already, and returns
// their number. That is 0 for any other kind of limit.
func (p *packer) addGroup(c *ratelimit.Charge) uint16 {
	if !c.Limit.IsBucket() {
		return 0
	}
	group := step.AppendHeader(make([]byte, 0, 128), c)
	headerBytes := uint16(len(group))
	group = append(group, flagByte(model.IsFormer(c.Group)))
	number := p.groupNumbers[string(group)]
	if number == 0 {
		number = uint16(len(p.groupNumbers) + 1)
		p.groupNumbers[string(group)] = number
		p.groups = appendNumbers(p.groups, headerBytes)
		p.groups = append(p.groups, group...)
	}
	return number
}

// appendNumbers appends what Lua's struct.unpack reads as ">H".
func appendNumbers(b []byte, numbers ...uint16) []byte {
	for _, number := range numbers {
		b = binary.BigEndian.AppendUint16(b, number)
	}
	return b
}

// appendDoubles appends what Lua's struct.unpack reads as ">d".
func appendDoubles(b []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(float64(number)))
	}
	return b
}
