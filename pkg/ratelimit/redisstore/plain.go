package redisstore

import (
	"math"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// A batch is plain if all it does is spend, from lone buckets and from fixed
// windows, and each key's charges have the same terms. Most batches are, and
// lua/plain.lua decides those from a count for each key.

// plainness says whether a batch is plain. Its numbers are shared with the script.
type plainness byte

const (
	notPlain plainness = iota
	// plainTogether has calls of several charges, which stand or fall together.
	plainTogether
	// plainIndependent has one charge in each call.
	plainIndependent
)

// headerBytes is the length of a lone bucket's header.
const headerBytes = 17

// plainBytes is the length of a record, without its counts.
const plainBytes = headerBytes + 7*8

// plainRecord fills an empty record with what the script needs of each key that
// has these terms, but for the counts. It returns nil if they are not plain.
func plainRecord(record []byte, c *ratelimit.Charge, t *terms, now ratelimit.Time) []byte {
	if t.op != ratelimit.Spend || t.amount == 0 || t.pool != 0 || t.shadow || t.overdraft != ratelimit.NoOverdraft {
		return nil
	}
	l, w := &t.limit, &t.limit.Window
	if l.IsBucket() {
		record = c.AppendHeader(record)
		if len(record) != headerBytes {
			return nil
		}
		rate := record[headerBytes-8:]
		return appendDoubles(append(record, rate...), int64(t.amount), int64(t.ceiling), 0, 0, 0, 0)
	}

	origin, length, until := w.Origin().Microseconds(), w.Length().Microseconds(), int64(math.MaxInt64)
	if w.Months() > 0 {
		// This spares the script the calendar. If Redis's clock is in another month, it finds that out.
		start, end := w.Around(now)
		origin, length, until = int64(start), int64(end-start), int64(end)
	}
	if l.Algorithm != ratelimit.FixedWindow || int64(w.FormerEnd) > origin {
		return nil
	}
	return appendDoubles(append(record, make([]byte, headerBytes+8)...), int64(t.amount), int64(t.ceiling), origin, length, until, l.Linger().Microseconds())
}

// plainKey is a key's charges in a batch that may be plain.
type plainKey struct{ terms, count uint16 }

// countPlain adds a charge of the key and the terms with these numbers.
func (p *packer) countPlain(key, terms uint16) {
	if int(key) > len(p.plainKeys) {
		p.plainKeys = append(p.plainKeys, plainKey{terms: terms})
	}
	counted := &p.plainKeys[key-1]
	counted.count++
	if counted.terms != terms {
		p.plainness = notPlain
	}
}

// appendPlain appends the plainness, and then a record for each run of keys with the same terms and count.
func (p *packer) appendPlain(b []byte) []byte {
	b = append(b, byte(p.plainness))
	if p.plainness == notPlain {
		return b
	}
	for keys := p.plainKeys; len(keys) > 0; {
		run := 1
		for run < len(keys) && keys[run] == keys[0] {
			run++
		}
		b = append(b, p.plainRecords[keys[0].terms-1][:]...)
		b, keys = appendNumbers(b, keys[0].count, uint16(run)), keys[run:]
	}
	return b
}
