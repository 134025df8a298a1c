package redisstore

import (
	"encoding/binary"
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

// plainBytes is the length of a key's record.
const plainBytes = headerBytes + 7*8 + 2

// plainRecord returns what the script needs of each key that has these terms,
// but for the count, or nil if they are not plain.
func plainRecord(c *ratelimit.Charge, t *terms, now ratelimit.Time) []byte {
	if t.op != ratelimit.Spend || t.amount == 0 || t.pool != 0 || t.shadow || t.overdraft != ratelimit.NoOverdraft {
		return nil
	}
	record := make([]byte, 0, plainBytes)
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
	return appendDoubles(record[:headerBytes+8], int64(t.amount), int64(t.ceiling), origin, length, until, l.Linger().Microseconds())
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
	if counted.terms != terms || p.plainRecords[terms-1] == nil {
		p.plainness = notPlain
	}
}

func (p *packer) appendPlain(b []byte) []byte {
	b = append(b, byte(p.plainness))
	for i := 0; p.plainness != notPlain && i < len(p.plainKeys); i++ {
		key := p.plainKeys[i]
		b = binary.BigEndian.AppendUint16(append(b, p.plainRecords[key.terms-1]...), key.count)
	}
	return b
}
