package redisstore

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/model"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// The script has a fast path, lua/fastpath.lua, which decides a usage from the number of its charges.
// Most can take it. They must only spend, from a window, from a quota or from a bucket that has the
// usage to itself, and they must be alike but for their costs. Any other usage is slow: lua/spend.lua
// decides its calls one by one, and with them the others of its key's set; see [keySets].

// fastPath says whether any of a batch can take the fast path. The script knows these numbers.
type fastPath byte

const (
	noFastPath fastPath = iota
	// fastPathJoint has calls of several charges, or a usage with unlike costs. It works only where all charges fit.
	fastPathJoint
	// fastPathIndependent has one charge in each call, so it can also refuse.
	fastPathIndependent
)

const (
	// oneBucketHeaderBytes is the length of the header of a single bucket. It ends with the rate.
	oneBucketHeaderBytes = 17
	doubleBytes          = 8
	// The kinds of record, beside the algorithms of windows.
	bucketRecord, firstUseRecord, quotaRecord, slowRecord = 0, 1, 4, 5
)

// fastRecord is what the fast path needs of a set of params.
type fastRecord struct {
	kind byte
	// header is a bucket's, and otherwise zeros.
	header          [oneBucketHeaderBytes]byte
	amount, ceiling int64
	// A window's follow each other from origin to validUntil.
	origin, length, validUntil int64
	// retention is a window's or a quota's.
	retention int64
}

// addFastRecord adds the record of a new set of params.
func (p *packer) addFastRecord(c *ratelimit.Charge, set *params) {
	record := fastRecord{amount: int64(set.amount), ceiling: int64(set.ceiling)}
	spendsCost := set.op == ratelimit.Spend && set.amount != 0
	hasOptions := set.pool != 0 || set.shadow || set.overdraft != ratelimit.NoOverdraft
	var ok bool
	switch {
	case !spendsCost || hasOptions:
	case c.Quota != nil:
		ok = record.setQuota(c)
	case c.Limit.IsBucket():
		ok = record.setBucket(c)
	case c.Limit.IsWindow():
		ok = record.setWindow(c, p.now)
	}
	if !ok {
		record.kind = slowRecord
	}
	p.fastRecords = append(p.fastRecords, record)
}

// setBucket returns false if the usage has other buckets too.
func (r *fastRecord) setBucket(c *ratelimit.Charge) bool {
	r.kind = bucketRecord
	return len(step.AppendHeader(r.header[:0], c)) == oneBucketHeaderBytes
}

// setWindow returns false for a window whose end a move has put off, and for one that slides after one of another length.
func (r *fastRecord) setWindow(c *ratelimit.Charge, now ratelimit.Time) bool {
	w := c.Limit.Window
	r.kind, r.retention = byte(c.Limit.Algorithm), step.Retention(c).Microseconds()
	if w.FirstUse {
		r.kind = firstUseRecord
	}
	if w.IsRegular() {
		r.origin, r.length, r.validUntil = w.Origin().Microseconds(), w.Length().Microseconds(), math.MaxInt64
		return true
	}
	// If Redis's clock is outside the current window, the script leaves the fast path.
	bounds := model.BoundsAround(w, now)
	previousStart, start, end := bounds.Turns[1], bounds.Turns[2], bounds.Turns[3]
	r.origin, r.length, r.validUntil = int64(start), int64(end-start), int64(end)
	isPutOff := start < bounds.Due && bounds.Due < end
	return !isPutOff && (c.Limit.Algorithm == ratelimit.FixedWindow || start-previousStart == end-start)
}

// setQuota returns false for a hold, for a window beside a paid quota, and for a quota with no shared key.
func (r *fastRecord) setQuota(c *ratelimit.Charge) bool {
	r.kind, r.retention = quotaRecord, int64(step.QuotaRetention(model.KindOf(c.Limit.Window)))
	isWholeQuota := !c.Quota.Beside && c.Quota.Size == int64(c.Limit.Size)
	return isWholeQuota && !c.Reserve && c.SharedKey != "" && r.amount <= ratelimit.MaxWindowSize
}

// fastUsage is what the fast path needs of a usage.
type fastUsage struct {
	usagePlace
	// first is the first of its charges, and paramsNumber that of its params.
	first                 *ratelimit.Charge
	paramsNumber, charges uint16
	// floor is a quota's.
	floor *ratelimit.Floor
	// total is the sum of the charges, and ceiling the highest level at which they all fit in turn.
	// If their costs differ, they are sent as one such charge.
	total, ceiling int64
	costsDiffer    bool
	isSlow         bool
}

// countForFastPath counts a charge of the usage with an index. floor is nil unless it is a quota's.
func (p *packer) countForFastPath(b *batch, usageIndex uint16, c *ratelimit.Charge, paramsNumber uint16, floor *ratelimit.Floor) {
	record := &p.fastRecords[paramsNumber-1]
	if int(usageIndex) == len(p.fastUsages) {
		p.fastUsages = append(p.fastUsages, fastUsage{usagePlace: b.usages[usageIndex], first: c, paramsNumber: paramsNumber, floor: floor, ceiling: record.ceiling})
	}
	usage := &p.fastUsages[usageIndex]
	if usage.isSlow || record.kind == slowRecord {
		usage.isSlow = true
		return
	}
	first := &p.fastRecords[usage.paramsNumber-1]
	usage.charges++
	usage.ceiling = min(usage.ceiling, record.ceiling-usage.total)
	usage.total += record.amount
	if record.amount != first.amount || record.ceiling != first.ceiling {
		usage.costsDiffer, p.fastPath = true, fastPathJoint
	}
	isAlike := record == first || record.withCost(0, 0) == first.withCost(0, 0)
	if floor != nil {
		sameFloor := floor.Presumed == 0 && *floor == *usage.floor
		hasExpiries := floor.Drawn.Len()+c.Quota.Expiring.Len() > 0
		isAlike = isAlike && !hasExpiries && sameFloor && c.Quota.Terms == usage.first.Quota.Terms && c.Limit == usage.first.Limit
	}
	isExactInLua := usage.total <= int64(step.MaxAmount)
	usage.isSlow = !isAlike || !isExactInLua
}

// withCost returns the record with another amount and ceiling.
func (r *fastRecord) withCost(amount, ceiling int64) fastRecord {
	changed := *r
	changed.amount, changed.ceiling = amount, ceiling
	return changed
}

// spreadSlowness makes each usage slow whose set of keys has a slow one. It reports whether any is left that is not.
func (p *packer) spreadSlowness() (hasFast bool) {
	p.isSlowSet = zeroed(p.isSlowSet, len(p.keySets))
	for i := range p.fastUsages {
		if usage := &p.fastUsages[i]; usage.isSlow {
			p.isSlowSet[p.keySets.of(usage.key)] = true
		}
	}
	for i := range p.fastUsages {
		if usage := &p.fastUsages[i]; p.isSlowSet[p.keySets.of(usage.key)] {
			*usage = fastUsage{usagePlace: usagePlace{key: usage.key}, isSlow: true}
		} else {
			hasFast = true
		}
	}
	return hasFast
}

// appendFastPath appends the kind of fast path. Then, for each run of adjacent usages that are alike, it
// appends their record, each one's number of charges, and the run's length. The keys' sets come last.
func (p *packer) appendFastPath(b []byte, hasSharedKeys bool) []byte {
	if hasFast := p.spreadSlowness(); !hasFast {
		return append(b, byte(noFastPath))
	}
	b = append(b, byte(p.fastPath))
	if hasSharedKeys {
		// They are nearly in order, and then the stable sort is the quicker.
		slices.SortStableFunc(p.fastUsages, func(x, y fastUsage) int { return cmp.Compare(x.order(), y.order()) })
	}
	for usages := p.fastUsages; len(usages) > 0; {
		usage, run := &usages[0], 1
		for run < len(usages) && isSoleUsage(usages, run) && usage.isLike(&usages[run]) {
			run++
		}
		keyHasMore := len(usages) > 1 && usages[1].key == usage.key
		record, charges := p.recordOf(usage)
		b = usage.name.appendTo(append(b, record.kind))
		b = appendDoubles(append(b, flagByte(keyHasMore)), record.amount)
		b = appendNumbers(b, charges, uint16(run))
		b = record.appendLimit(b, usage)
		usages = usages[run:]
	}
	return p.keySets.appendTo(b)
}

// recordOf returns the record that the script gets for a usage, and how many charges it stands for.
func (p *packer) recordOf(usage *fastUsage) (_ fastRecord, charges uint16) {
	if usage.isSlow {
		return fastRecord{kind: slowRecord}, 0
	}
	record := &p.fastRecords[usage.paramsNumber-1]
	if usage.costsDiffer {
		return record.withCost(usage.total, usage.ceiling), 1
	}
	return *record, usage.charges
}

// isSoleUsage reports whether the usage at an index above 0 is the only one of its key.
func isSoleUsage(usages []fastUsage, at int) bool {
	key := usages[at].key
	return usages[at-1].key != key && (at+1 == len(usages) || usages[at+1].key != key)
}

func (u *fastUsage) isLike(other *fastUsage) bool {
	return !u.costsDiffer && !other.costsDiffer && u.paramsNumber == other.paramsNumber && u.charges == other.charges && u.name == other.name
}

// appendLimit appends the part of a record that depends on its kind.
func (r *fastRecord) appendLimit(b []byte, usage *fastUsage) []byte {
	switch r.kind {
	case slowRecord:
		return b
	case bucketRecord:
		rate := r.header[oneBucketHeaderBytes-doubleBytes:]
		return appendDoubles(append(append(b, r.header[:]...), rate...), r.ceiling)
	case quotaRecord:
		quota := usage.first.Quota
		b = binary.BigEndian.AppendUint32(b, model.KindOf(usage.first.Limit.Window))
		b = appendDoubles(b, r.retention, quota.Size, quota.Granted, quota.MaxOverage)
		return step.AppendCounts(b, &usage.floor.Counts)
	}
	return appendDoubles(b, r.ceiling, r.origin, r.length, r.validUntil, r.retention)
}
