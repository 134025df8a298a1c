package redisstore

import (
	"encoding/binary"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// This file is how a batch tells the script of its charges' limits. lua/spend.lua reads that.

// params are all that the script needs of a charge, other than its usage. Most charges
// of a batch have the same, so each distinct set is sent once. A quota's charge has its own, with its floor.
type params struct {
	limit  ratelimit.Limit
	group  *ratelimit.Group
	amount model.Amount
	kept   uint64
	// ceiling is the highest level at which the charge fits. For an undo it is the
	// level that the undone cost left, and spentAt is the time of that cost.
	ceiling   model.Amount
	spentAt   ratelimit.Time
	pool      uint16
	place     uint8
	op        ratelimit.Op
	overdraft ratelimit.Overdraft
	shadow    bool
	// degraded is set for the undo of a cost that a fallback admitted.
	degraded bool
}

func paramsOf(c *ratelimit.Charge, maxHold time.Duration) params {
	p := params{
		limit: c.Limit, group: c.Group, amount: step.AmountOf(c), ceiling: step.Ceiling(c, maxHold) - step.PresumedAmount(c),
		kept: c.Kept, pool: c.Pool, place: c.Place, op: c.Op, overdraft: c.Overdraft, shadow: c.Shadow,
	}
	if c.Op == ratelimit.Undo || c.Op == ratelimit.AddLeases {
		p.ceiling, p.spentAt, p.degraded = c.Undoes.Level, c.Undoes.At, c.Undoes.Degraded
		if c.Limit.Window.FirstUse {
			p.spentAt = step.EndOfUndone(c) - 1 // the script takes such a window to start now, so this says whether it still runs
		}
	}
	return p
}

// paramsIndex finds the number of a set of params.
type paramsIndex struct {
	// few has the first sets. Most batches have no more, and comparing those is quicker than hashing one.
	few  []numberedParams
	rest map[params]uint16
}

type numberedParams struct {
	params
	number uint16
}

// find returns 0 for a set that has no number.
func (x *paramsIndex) find(set *params) uint16 {
	for i := range x.few {
		if known := &x.few[i]; known.group == set.group && known.params == *set {
			return known.number
		}
	}
	return x.rest[*set]
}

func (x *paramsIndex) add(set *params, number uint16) {
	const mostFew = 8
	switch {
	case len(x.few) < mostFew:
		x.few = append(x.few, numberedParams{*set, number})
	case x.rest == nil:
		x.rest = map[params]uint16{*set: number}
	default:
		x.rest[*set] = number
	}
}

func (x *paramsIndex) clear() {
	x.few = x.few[:0]
	clear(x.rest)
}

// quotaAlgorithm stands for the algorithm in the params of a quota, which is a fixed window.
const quotaAlgorithm = 255

// addParams adds a charge's params unless the batch has them already, and returns their number.
// floor is nil unless the charge is a quota's.
func (p *packer) addParams(c *ratelimit.Charge, floor *ratelimit.Floor, maxHold time.Duration) uint16 {
	set, number := paramsOf(c, maxHold), uint16(len(p.fastRecords)+1)
	if floor == nil {
		if known := p.paramsNumbers.find(&set); known != 0 {
			return known
		}
		p.paramsNumbers.add(&set, number)
	}

	l := &c.Limit
	p.paramsOffsets = append(p.paramsOffsets, uint32(len(p.params)))
	p.params = append(p.params, byte(set.op), byte(set.overdraft), flagByte(set.shadow), set.place)
	p.params = appendNumbers(p.params, set.pool, p.addGroup(c))
	p.params = appendDoubles(p.params, int64(set.amount), int64(set.ceiling), int64(step.EmptyAbove(c)), int64(set.spentAt))
	switch {
	case floor != nil:
		p.params = appendQuota(p.appendWindow(append(p.params, quotaAlgorithm), c), c, floor, &set)
	case l.IsWindow():
		p.params = p.appendWindow(append(p.params, byte(l.Algorithm)), c)
	case l.Algorithm == ratelimit.Concurrent:
		p.params = appendLease(append(p.params, byte(l.Algorithm)), &set)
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

// appendWindow appends a window's length and origin or, if its windows differ in length, a length of 0
// and its [model.Bounds]. The script has no calendar.
func (p *packer) appendWindow(b []byte, c *ratelimit.Charge) []byte {
	const atFirstUse = -1
	w := c.Limit.Window
	b = appendDoubles(b, step.Retention(c).Microseconds())
	switch {
	case w.FirstUse:
		return appendDoubles(b, w.Length().Microseconds(), atFirstUse)
	case w.IsRegular():
		return appendDoubles(b, w.Length().Microseconds(), w.Origin().Microseconds())
	}
	bounds := model.BoundsAround(w, p.now)
	b = appendDoubles(b, 0, int64(bounds.Due))
	for _, turn := range bounds.Turns {
		b = appendDoubles(b, int64(turn))
	}
	return b
}

func appendLease(b []byte, set *params) []byte {
	l := &set.limit
	b = append(b, flagByte(set.degraded))
	return appendDoubles(b, l.Lease.Microseconds(), int64(step.SlotWidth(l)), step.LeaseRetention.Microseconds())
}

// appendQuota appends a quota's terms and its floor, and all that it has by expiry.
// Then comes the lease of a hold, or the admission that an undo takes back.
func appendQuota(b []byte, c *ratelimit.Charge, floor *ratelimit.Floor, set *params) []byte {
	q := c.Quota
	b = binary.BigEndian.AppendUint32(b, model.KindOf(c.Limit.Window))
	b = appendDoubles(b, q.Size, q.Granted, q.MaxOverage, int64(c.Limit.Size), floor.Presumed)
	var a ratelimit.Admission
	if c.Op == ratelimit.Undo && !c.Reserve {
		a = step.AdmissionOf(c)
	}
	byExpiry := [4]ratelimit.ByExpiry{q.Expiring, floor.Drawn, a.Drawn, a.DrawnBefore}
	hasExpiries := byExpiry != [4]ratelimit.ByExpiry{}
	b = append(b, flagByte(q.TakesCredit), flagByte(q.IsPaid()), flagByte(q.Beside), flagByte(c.Reserve), flagByte(hasExpiries))
	b = step.AppendCounts(b, &floor.Counts)
	if hasExpiries {
		b = appendDoubles(b, int64(q.AdmittedAt))
		for _, counters := range byExpiry {
			stored := model.Stored(counters)
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(stored))), stored...)
		}
	}
	switch {
	case c.Reserve:
		return appendLease(b, set)
	case c.Op == ratelimit.Undo:
		b = appendDoubles(b, int64(a.Start), int64(a.Until), a.Epoch, a.Added.Credit, a.Added.Overage)
		return appendDoubles(b, a.Before.Included, a.Before.Credit, a.Before.Overage, a.SpentBefore, a.EverPaid)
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
