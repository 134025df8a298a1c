package redisstore

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// packer writes the script's argument. In order, and with the file that reads each part:
//
//	lua/start.lua     whether the first key is only for routing
//	                  the time for tests, and the expected time
//	                  the number of keys
//	                  where the part for spend.lua begins
//	                  the kind of fast path
//	lua/fastpath.lua  its records, if there is a fast path
//	lua/spend.lua     the number of each key's set, if there is a fast path
//	                  the number of groups, the length of all params, and the number of usages if any key is shared
//	                  each of those usages: the number of its key, and its name
//	                  each group of buckets: its header, and whether it is a former one
//	                  each set of params
//	                  each call: its number of charges, and for each the number of its usage and where its params begin
//
// With no shared key, each key has one usage. Keys, usages, groups and params are numbered from 1, as Lua does. A packer is kept between
// batches for the sake of its maps and buffers.
type packer struct {
	// usageIndexes goes by a charge's Key, and sharedKeyIndexes by its SharedKey.
	usageIndexes, sharedKeyIndexes map[string]uint16
	groupNumbers                   map[string]uint16 // by what is sent of them
	paramsNumbers                  paramsIndex
	// paramsOffsets says where each set of params begins.
	paramsOffsets []uint32
	// tagIndexes is for [Store.batchesOf], which sorts calls by their hash tag.
	tagIndexes map[string]int

	// groups, params and calls are parts of the argument.
	groups, params, calls []byte

	// skew is how far Redis's clock is ahead of this replica's, if that was ever more than a window of months.
	skew ratelimit.Time
	// now is the given time, or else that on this replica's clock with that skew.
	now         ratelimit.Time
	fastPath    fastPath
	fastUsages  []fastUsage  // for each usage
	fastRecords []fastRecord // for each set of params
	keySets     keySets
	isSlowSet   []bool
}

func newPacker() *packer {
	return &packer{
		usageIndexes:     map[string]uint16{},
		sharedKeyIndexes: map[string]uint16{},
		groupNumbers:     map[string]uint16{},
		tagIndexes:       map[string]int{},
	}
}

// pack makes a batch of calls.
func (p *packer) pack(calls []*call, given givenTimes) *batch {
	b := newBatch(calls)
	if p.now = cmp.Or(given.test, given.expected); p.now == 0 {
		p.now = ratelimit.TimeOf(time.Now()) + p.skew
	}
	p.fastPath = fastPathIndependent
	for _, c := range calls {
		p.addCall(b, c)
	}
	b.packed = p.appendArgument(b.packed, b, given)
	p.reset()
	return b
}

// addCall adds a call's charges to the batch and to the argument. Their floors are read
// only now, so that they have all that this replica decided while the call waited.
func (p *packer) addCall(b *batch, c *call) {
	p.calls = appendNumbers(p.calls, uint16(len(c.charges)))
	if len(c.charges) > 1 {
		p.fastPath = fastPathJoint
	}
	firstCharge, firstFloor := len(b.usageIndexes), len(b.floors)
	b.floors = step.AppendFloors(b.floors, c.charges, false)
	c.floors = b.floors[firstFloor:]
	floors := c.floors
	for i := range c.charges {
		charge := &c.charges[i]
		var floor *ratelimit.Floor
		if charge.Quota != nil {
			floor, floors = &floors[0], floors[1:]
		}
		usageIndex := p.addUsage(b, charge)
		paramsNumber := p.addParams(charge, floor, c.maxHold)
		b.usageIndexes = append(b.usageIndexes, usageIndex)
		p.calls = binary.BigEndian.AppendUint32(appendNumbers(p.calls, usageIndex+1), p.paramsOffsets[paramsNumber-1])
		p.keySets.join(b.usages[b.usageIndexes[firstCharge]].key, b.usages[usageIndex].key)
		p.countForFastPath(b, usageIndex, charge, paramsNumber, floor)
	}
}

// addUsage adds a charge's usage and its key, unless the batch has them already, and returns the usage's index.
func (p *packer) addUsage(b *batch, c *ratelimit.Charge) uint16 {
	if index, found := p.usageIndexes[c.Key]; found {
		return index
	}
	keyIndex, found := uint16(0), false
	if c.SharedKey != "" {
		keyIndex, found = p.sharedKeyIndexes[c.SharedKey]
	}
	if !found {
		keyIndex = uint16(len(b.keys))
		b.keys = append(b.keys, keyOf(c))
		p.keySets.add()
		if c.SharedKey != "" {
			p.sharedKeyIndexes[c.SharedKey] = keyIndex
		}
	}
	index := uint16(len(b.usages))
	b.usages = append(b.usages, usagePlace{keyIndex, entryNameOf(c)})
	p.usageIndexes[c.Key] = index
	return index
}

// appendArgument joins the parts. b must be empty.
func (p *packer) appendArgument(b []byte, of *batch, given givenTimes) []byte {
	var usages []usagePlace
	if len(p.sharedKeyIndexes) > 0 {
		usages = of.usages
	}
	b = append(b, 0) // see markRoutingKey
	b = given.appendTo(b)
	b = appendNumbers(b, uint16(len(of.keys)))
	offsetAt := len(b)
	b = append(b, 0, 0, 0, 0)
	b = p.appendFastPath(b, usages != nil)
	binary.BigEndian.PutUint32(b[offsetAt:], uint32(len(b)+1))
	b = appendNumbers(b, uint16(len(p.groupNumbers)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(p.params)))
	b = appendNumbers(b, uint16(len(usages)))
	for _, usage := range usages {
		b = usage.name.appendTo(appendNumbers(b, usage.key+1))
	}
	b = append(b, p.groups...)
	b = append(b, p.params...)
	return append(b, p.calls...)
}

// reset empties the packer for the next batch.
func (p *packer) reset() {
	clear(p.usageIndexes)
	clear(p.sharedKeyIndexes)
	clear(p.groupNumbers)
	p.paramsNumbers.clear()
	p.groups, p.params, p.calls = p.groups[:0], p.params[:0], p.calls[:0]
	clear(p.fastUsages)
	p.fastUsages, p.fastRecords = p.fastUsages[:0], p.fastRecords[:0]
	p.paramsOffsets, p.keySets = p.paramsOffsets[:0], p.keySets[:0]
}

// markRoutingKey tells the script that its first key is only for a proxy to route by.
func (b *batch) markRoutingKey() { b.packed[0] = 1 }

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
