package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/klauspost/compress/snappy"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// This file is the stored format of a batch: batchStart, a CRC-32 of the rest, and then its totals, compressed.
// Each field is a varint, or a text with its length before it.

// batchStart has the format's number. No batch of format 2 begins with a 0.
var batchStart = []byte{0, 3}

var errDamagedBatch = errors.New("it is cut short or damaged")

// encode returns the totals as a batch, or nil if there are none.
func (all totals) encode() []byte {
	if len(all) == 0 {
		return nil
	}
	const usualBytes = 128
	out := writer(make([]byte, 0, usualBytes*len(all)))
	for _, t := range all {
		out.texts(t.key.Domain, t.key.Account, t.key.Scope, t.key.KeyID, t.tier)
		out.numbers(int64(t.key.Hour), int64(t.tierAt), t.sums.Requests, t.sums.Refused, t.sums.Cost, t.uncheckedRefund, int64(len(t.quotas)))
		for i := range t.quotas {
			q := &t.quotas[i]
			out.flags(q.ofKey, q.apart, q.ranOut)
			out.numbers(int64(q.kind), int64(q.Start), int64(q.Until), q.Epoch, q.maxOverage, q.ranOutSize, q.spentGrants)
			out.numbers(q.Added.Included, q.Added.Credit, q.Added.Overage, q.Returned.Included, q.Returned.Credit, q.Returned.Overage)
		}
	}
	compressed := snappy.Encode(nil, out)
	head := binary.BigEndian.AppendUint32(bytes.Clone(batchStart), crc32.ChecksumIEEE(compressed))
	return append(head, compressed...)
}

// decodeBatch returns the totals of a batch, unless any of it is damaged.
func decodeBatch(batch []byte) (list []*total, _ error) {
	rest, isCurrent := bytes.CutPrefix(batch, batchStart)
	if !isCurrent {
		return decodeFormat2(batch)
	}
	if len(rest) < crc32.Size || binary.BigEndian.Uint32(rest) != crc32.ChecksumIEEE(rest[crc32.Size:]) {
		return nil, errDamagedBatch
	}
	plain, err := snappy.Decode(nil, rest[crc32.Size:])
	if err != nil {
		return nil, err
	}
	for in := (reader{rest: plain}); len(in.rest) > 0; {
		list = append(list, in.total())
		if in.damaged {
			return nil, errDamagedBatch
		}
	}
	return list, nil
}

type writer []byte

func (w *writer) numbers(numbers ...int64) {
	for _, number := range numbers {
		*w = binary.AppendVarint(*w, number)
	}
}

func (w *writer) texts(texts ...string) {
	for _, text := range texts {
		w.numbers(int64(len(text)))
		*w = append(*w, text...)
	}
}

func (w *writer) flags(flags ...bool) {
	for _, flag := range flags {
		if flag {
			w.numbers(1)
		} else {
			w.numbers(0)
		}
	}
}

// reader reads the fields of a batch. Once one is wrong it is damaged, and reads only zeros.
type reader struct {
	rest    []byte
	damaged bool
}

func (in *reader) number() int64 {
	number, length := binary.Varint(in.rest)
	if length <= 0 {
		in.rest, in.damaged = nil, true
		return 0
	}
	in.rest = in.rest[length:]
	return number
}

func (in *reader) time() ratelimit.Time { return ratelimit.Time(in.number()) }

func (in *reader) flag() bool { return in.number() != 0 }

func (in *reader) parts() ratelimit.Parts {
	return ratelimit.Parts{Included: in.number(), Credit: in.number(), Overage: in.number()}
}

func (in *reader) text() string {
	length := in.number()
	if length < 0 || length > int64(len(in.rest)) {
		in.rest, in.damaged = nil, true
		return ""
	}
	text := string(in.rest[:length])
	in.rest = in.rest[length:]
	return text
}

func (in *reader) total() *total {
	t := &total{key: totalKey{Domain: in.text(), Account: in.text(), Scope: in.text(), KeyID: in.text()}, tier: in.text()}
	t.key.Hour, t.tierAt = in.time(), in.time()
	t.sums = Sums{Requests: in.number(), Refused: in.number(), Cost: in.number()}
	t.uncheckedRefund = in.number()
	for left := in.number(); left > 0 && !in.damaged; left-- {
		q := quotaTotal{ofKey: in.flag(), apart: in.flag(), ranOut: in.flag(), kind: uint32(in.number())}
		q.Start, q.Until, q.Epoch = in.time(), in.time(), in.number()
		q.maxOverage, q.ranOutSize, q.spentGrants = in.number(), in.number(), in.number()
		q.Added, q.Returned = in.parts(), in.parts()
		t.addQuota(&q)
	}
	return t
}
