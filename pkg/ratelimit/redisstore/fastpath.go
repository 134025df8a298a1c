package redisstore

import (
	"math"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// The script has a fast path, lua/fastpath.lua, which decides a batch from the number
// of charges of each key. Most batches can take it. They must only spend, from fixed
// windows with no Carry and from buckets that have a key to themselves, and all charges
// of one key must have the same params.

// fastPath says whether a batch can take the fast path. The script knows these numbers.
type fastPath byte

const (
	noFastPath fastPath = iota
	// fastPathJoint has calls of several charges. It works only if all charges fit.
	fastPathJoint
	// fastPathIndependent has one charge in each call, so it can also refuse.
	fastPathIndependent
)

const (
	// oneBucketHeaderBytes is the length of the header of a single bucket. It ends with the rate.
	oneBucketHeaderBytes = 17
	doubleBytes          = 8
	// fastRecordBytes is the length of a record, which is what the fast path needs of a set of params:
	//
	//	header, rate                         a bucket's, or zeros
	//	amount, ceiling
	//	origin, length, validUntil, retention  a window's, or zeros
	fastRecordBytes = oneBucketHeaderBytes + 7*doubleBytes
)

// addFastRecord adds the record of a new set of params, or rules out the fast path.
func (p *packer) addFastRecord(c *ratelimit.Charge, set *params) {
	p.fastRecords = append(p.fastRecords, [fastRecordBytes]byte{})
	record := p.fastRecords[len(p.fastRecords)-1][:0]

	spendsCost := set.op == ratelimit.Spend && set.amount != 0
	hasOptions := set.pool != 0 || set.shadow || set.overdraft != ratelimit.NoOverdraft || set.carry != nil
	var ok bool
	switch {
	case !spendsCost || hasOptions:
		ok = false
	case c.Limit.IsBucket():
		ok = fillBucketRecord(record, c, set)
	case c.Limit.IsWindow():
		ok = fillWindowRecord(record, c, set, p.now)
	}
	if !ok {
		p.fastPath = noFastPath
	}
}

// fillBucketRecord writes into the memory of an empty record. It returns false if the key has other buckets too.
func fillBucketRecord(record []byte, c *ratelimit.Charge, set *params) bool {
	record = step.AppendHeader(record, c)
	if len(record) != oneBucketHeaderBytes {
		return false
	}
	rate := record[oneBucketHeaderBytes-doubleBytes:]
	record = append(record, rate...)
	appendDoubles(record, int64(set.amount), int64(set.ceiling), 0, 0, 0, 0)
	return true
}

// fillWindowRecord writes into the memory of an empty record. It returns false if
// the window slides, or its start day has just been moved.
func fillWindowRecord(record []byte, c *ratelimit.Charge, set *params, now ratelimit.Time) bool {
	l, w := &set.limit, set.limit.Window
	origin, length := step.WindowOrigin(w).Microseconds(), w.Length().Microseconds()
	validUntil := int64(math.MaxInt64)
	if w.Months() > 0 {
		// Sending only the current window spares the script the calendar. If Redis's
		// clock is outside that window, the script leaves the fast path.
		start, end := step.WindowAt(w, now)
		origin, length, validUntil = int64(start), int64(end-start), int64(end)
	}
	if l.Algorithm != ratelimit.FixedWindow || int64(w.FormerEnd) > origin {
		return false
	}
	record = append(record, make([]byte, oneBucketHeaderBytes+doubleBytes)...)
	appendDoubles(record, int64(set.amount), int64(set.ceiling), origin, length, validUntil, step.Retention(c).Microseconds())
	return true
}

// fastKey is what the fast path needs of a key: the number of its charges' params, and how many charges it has.
type fastKey struct{ paramsNumber, charges uint16 }

// countForFastPath counts a charge, given the numbers of its key and its params.
func (p *packer) countForFastPath(keyNumber, paramsNumber uint16) {
	if int(keyNumber) > len(p.fastKeys) {
		p.fastKeys = append(p.fastKeys, fastKey{paramsNumber: paramsNumber})
	}
	key := &p.fastKeys[keyNumber-1]
	key.charges++
	if key.paramsNumber != paramsNumber {
		p.fastPath = noFastPath
	}
}

// appendFastPath appends the kind of fast path. Then, for each run of adjacent keys that
// are alike, it appends their record, each one's number of charges, and the run's length.
func (p *packer) appendFastPath(b []byte) []byte {
	b = append(b, byte(p.fastPath))
	if p.fastPath == noFastPath {
		return b
	}
	for keys := p.fastKeys; len(keys) > 0; {
		run := 1
		for run < len(keys) && keys[run] == keys[0] {
			run++
		}
		b = append(b, p.fastRecords[keys[0].paramsNumber-1][:]...)
		b = appendNumbers(b, keys[0].charges, uint16(run))
		keys = keys[run:]
	}
	return b
}
