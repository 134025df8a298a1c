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

// params are all that the script needs of a charge, other than its usage. Most charges
// of a batch have the same, so each distinct set is sent once. A quota's charge has its own, with its floor.
type params struct {
	limit  ratelimit.Limit
	group  *ratelimit.Group
	amount model.Amount
	// ceiling is the highest level at which the charge fits. For an undo it is the
	// level that the undone cost left, and spentAt is the time of that cost.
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
		limit: c.Limit, group: c.Group, amount: step.AmountOf(c), ceiling: step.Ceiling(c, maxHold),
		pool: c.Pool, mark: c.Mark, place: c.Place, op: c.Op, overdraft: c.Overdraft, shadow: c.Shadow,
	}
	if c.Op == ratelimit.Undo || c.Op == ratelimit.Restore {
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
//	lua/spend.lua     the number of groups, of sets of params, and of usages if any key is shared
//	                  each of those usages: the number of its key, and its name
//	                  each group of buckets: its header, and whether it is a former one
//	                  each set of params
//	                  each call: its number of charges, and for each the numbers of its usage and its params
//
// With no shared key, each key has one usage. Keys, usages, groups and params are numbered from 1, as Lua does. A packer is kept between
// batches for the sake of its maps and buffers.
type packer struct {
	// usageIndexes goes by a charge's Key, and sharedKeyIndexes by its SharedKey.
	usageIndexes, sharedKeyIndexes map[string]uint16
	groupNumbers                   map[string]uint16 // by what is sent of them
	paramsNumbers                  map[params]uint16
	bounds                         map[ratelimit.Window]*windowBounds
	// tagIndexes is for [Store.batchesOf], which sorts calls by their hash tag.
	tagIndexes map[string]int

	// groups, params and calls are parts of the argument, and packed is the whole.
	groups, params, calls, packed []byte

	// skew is how far Redis's clock is ahead of this replica's, if that was ever more than a window of months.
	skew ratelimit.Time
	// now is the time on this replica's clock with that skew, or the test's.
	now         ratelimit.Time
	fastPath    fastPath
	fastUsages  []fastUsage  // for each usage
	fastRecords []fastRecord // for each set of params
}

func newPacker() *packer {
	return &packer{
		usageIndexes:     map[string]uint16{},
		sharedKeyIndexes: map[string]uint16{},
		groupNumbers:     map[string]uint16{},
		paramsNumbers:    map[params]uint16{},
		bounds:           map[ratelimit.Window]*windowBounds{},
		tagIndexes:       map[string]int{},
	}
}

// pack makes a batch of calls. A testTime of 0 leaves the time to Redis.
func (p *packer) pack(calls []*call, testTime ratelimit.Time) *batch {
	charges, quotas := 0, 0
	for _, c := range calls {
		charges += len(c.charges)
		for i := range c.charges {
			quotas += int(flagByte(c.charges[i].Quota != nil))
		}
	}
	b := &batch{
		calls:        calls,
		firstCharges: make([]*ratelimit.Charge, 0, charges),
		usages:       make([]usagePlace, 0, charges),
		usageIndexes: make([]uint16, 0, charges),
		floors:       make([]ratelimit.Floor, 0, quotas),
	}
	p.now = cmp.Or(testTime, ratelimit.TimeOf(time.Now())+p.skew)
	p.fastPath = fastPathIndependent
	for _, c := range calls {
		p.addCall(b, c)
	}
	b.packed = p.argument(b, testTime)
	p.reset()
	return b
}

// addCall adds a call's charges to the batch and to the argument. Their floors are read
// only now, so that they have all that this replica decided while the call waited.
func (p *packer) addCall(b *batch, c *call) {
	p.calls = appendNumbers(p.calls, uint16(len(c.charges)))
	if len(c.charges) > 1 {
		p.fastPath = min(p.fastPath, fastPathJoint)
	}
	firstFloor := len(b.floors)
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
		p.calls = appendNumbers(p.calls, usageIndex+1, paramsNumber)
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
		keyIndex = uint16(len(b.firstCharges))
		b.firstCharges = append(b.firstCharges, c)
		if c.SharedKey != "" {
			p.sharedKeyIndexes[c.SharedKey] = keyIndex
		}
	}
	index := uint16(len(b.usages))
	b.usages = append(b.usages, usagePlace{keyIndex, entryNameOf(c)})
	p.usageIndexes[c.Key] = index
	return index
}

// argument joins the parts, and returns them in new memory.
func (p *packer) argument(of *batch, testTime ratelimit.Time) []byte {
	var usages []usagePlace
	if len(p.sharedKeyIndexes) > 0 {
		usages = of.usages
	}
	b := p.packed[:0]
	b = append(b, 0) // see markRoutingKey
	b = appendDoubles(b, int64(testTime))
	b = appendNumbers(b, uint16(len(of.firstCharges)))
	offsetAt := len(b)
	b = append(b, 0, 0, 0, 0)
	b = p.appendFastPath(b, usages != nil)
	binary.BigEndian.PutUint32(b[offsetAt:], uint32(len(b)+1))
	b = appendNumbers(b, uint16(len(p.groupNumbers)), uint16(len(p.fastRecords)), uint16(len(usages)))
	for _, usage := range usages {
		b = usage.name.appendTo(appendNumbers(b, usage.key+1))
	}
	b = append(b, p.groups...)
	b = append(b, p.params...)
	b = append(b, p.calls...)
	p.packed = b
	return bytes.Clone(b)
}

// reset empties the packer for the next batch.
func (p *packer) reset() {
	clear(p.usageIndexes)
	clear(p.sharedKeyIndexes)
	clear(p.groupNumbers)
	clear(p.paramsNumbers)
	p.groups, p.params, p.calls = p.groups[:0], p.params[:0], p.calls[:0]
	clear(p.fastUsages)
	p.fastUsages, p.fastRecords = p.fastUsages[:0], p.fastRecords[:0]
}

// markRoutingKey tells the script that its first key is only for a proxy to route by.
func (b *batch) markRoutingKey() { b.packed[0] = 1 }

// addParams adds a charge's params unless the batch has them already, and returns their number.
// floor is nil unless the charge is a quota's.
func (p *packer) addParams(c *ratelimit.Charge, floor *ratelimit.Floor, maxHold time.Duration) uint16 {
	set, number := paramsOf(c, maxHold), uint16(len(p.fastRecords)+1)
	if floor == nil {
		if known := p.paramsNumbers[set]; known != 0 {
			return known
		}
		p.paramsNumbers[set] = number
	}

	l := &c.Limit
	p.params = append(p.params, byte(set.op), byte(set.overdraft), flagByte(set.shadow), set.place)
	p.params = appendNumbers(p.params, set.pool, p.addGroup(c))
	p.params = appendDoubles(p.params, int64(set.amount), int64(set.ceiling), int64(step.EmptyAbove(l)), int64(set.spentAt))
	switch l.Algorithm {
	case ratelimit.FixedWindow, ratelimit.SlidingWindow:
		p.params = p.appendWindow(append(p.params, byte(l.Algorithm)), c)
		p.params = append(p.params, flagByte(floor != nil))
		if floor != nil {
			p.params = appendQuota(p.params, c, floor, &set)
		}
	case ratelimit.Concurrent:
		p.params = appendLease(append(p.params, byte(l.Algorithm)), &set)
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

// appendWindow appends a window's length and origin, or for calendar months a length of 0 and
// five bounds. Those are of the current window, the next, and the two before. The script has no calendar.
func (p *packer) appendWindow(b []byte, c *ratelimit.Charge) []byte {
	w := c.Limit.Window
	b = appendDoubles(b, step.Retention(c).Microseconds(), int64(w.FormerEnd))
	if w.Months() == 0 {
		return appendDoubles(b, w.Length().Microseconds(), step.WindowOrigin(w).Microseconds())
	}
	return appendDoubles(appendDoubles(b, 0), p.boundsOf(w)[:]...)
}

// windowBounds are the bounds of four windows in a row.
type windowBounds [5]int64

// boundsOf returns the bounds around the current window of months. They are kept
// while that window runs, since working them out takes longer than the rest of a charge.
func (p *packer) boundsOf(w ratelimit.Window) *windowBounds {
	if bounds := p.bounds[w]; bounds != nil && bounds[2] <= int64(p.now) && int64(p.now) < bounds[3] {
		return bounds
	}
	start, end := step.WindowAt(w, p.now)
	previousStart, _ := step.WindowAt(w, start-1)
	firstStart, _ := step.WindowAt(w, previousStart-1)
	_, nextEnd := step.WindowAt(w, end)
	const mostKept = 1000
	if len(p.bounds) >= mostKept {
		clear(p.bounds)
	}
	p.bounds[w] = &windowBounds{int64(firstStart), int64(previousStart), int64(start), int64(end), int64(nextEnd)}
	return p.bounds[w]
}

func appendLease(b []byte, set *params) []byte {
	l := &set.limit
	b = append(b, flagByte(set.degraded))
	return appendDoubles(b, l.Lease.Microseconds(), int64(step.SlotWidth(l)), step.LeaseRetention.Microseconds())
}

// appendQuota appends a quota's terms and its floor. Then comes the lease of a hold, or the admission that an undo takes back.
func appendQuota(b []byte, c *ratelimit.Charge, floor *ratelimit.Floor, set *params) []byte {
	q := c.Quota
	b = binary.BigEndian.AppendUint32(b, model.KindOf(c.Limit.Window))
	b = appendDoubles(b, q.Size, q.Granted, q.MaxOverage, int64(c.Limit.Size), floor.Presumed)
	b = append(b, flagByte(q.TakesCredit), flagByte(q.Beside), flagByte(c.Reserve))
	b = step.AppendCounts(b, &floor.Counts)
	switch {
	case c.Reserve:
		return appendLease(b, set)
	case c.Op == ratelimit.Undo:
		a := step.AdmissionOf(c)
		b = appendDoubles(b, int64(a.Start), int64(a.Until), a.Epoch, a.Added.Credit, a.Added.Overage)
		return appendDoubles(b, a.Before.Included, a.Before.Credit, a.Before.Overage, a.EverPaid)
	}
	return b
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
