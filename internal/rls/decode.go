package rls

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Requests are decoded here, not by the generated code, because that rejects a
// whole message for one byte that is not UTF-8. Envoy forwards such bytes from
// any header, and takes the failed call as leave to skip every limit.

var errMalformed = errors.New("not a protobuf RateLimitRequest")

// wire reads the fields of one message. Its strings are slices of one copy of
// the request, which is the only copy made.
type wire struct {
	bytes []byte
	text  string
	// broken is shared with the messages around and inside this one.
	broken *bool

	// The current field: its number and type, and a varint's value or a length.
	tag    uint64
	number uint64
}

// Field tags, as on the wire: the number, then three bits of type.
const (
	varint = uint64(protowire.VarintType)
	nested = uint64(protowire.BytesType)

	requestDomain      = 1<<3 | nested
	requestDescriptor  = 2<<3 | nested
	requestCost        = 3<<3 | varint
	descriptorEntry    = 1<<3 | nested
	descriptorOverride = 2<<3 | nested
	descriptorCost     = 3<<3 | nested
	descriptorRefund   = 4<<3 | varint
	entryKey           = 1<<3 | nested
	entryValue         = 2<<3 | nested
	overrideSize       = 1<<3 | varint
	overrideUnit       = 2<<3 | varint
	overrideMultiplier = 3<<3 | nested
	wrapperValue       = 1<<3 | varint
)

// next moves to the next field, and returns its content if it is nested.
func (w *wire) next() (content wire, ok bool) {
	if len(w.bytes) == 0 {
		return content, false
	}
	number, kind, head := protowire.ConsumeTag(w.bytes)
	length := head
	if head >= 0 {
		length = protowire.ConsumeFieldValue(number, kind, w.bytes[head:])
	}
	if length < 0 {
		*w.broken = true
		return content, false
	}
	end := head + length
	w.tag = protowire.EncodeTag(number, kind)
	w.number, _ = protowire.ConsumeVarint(w.bytes[head:end])
	if kind == protowire.BytesType {
		start := end - int(w.number)
		content = wire{bytes: w.bytes[start:end], text: w.text[start:end], broken: w.broken}
	}
	w.bytes, w.text = w.bytes[end:], w.text[end:]
	return content, true
}

// decodeRequest overwrites request, in its own memory. It keeps one descriptor
// and one entry more than a request may have: enough to have it refused, and no
// more for a huge one to cost.
func decodeRequest(message []byte, request *descriptors.Request) error {
	*request = descriptors.Request{Descriptors: request.Descriptors[:0]}
	var broken bool
	w := wire{bytes: message, text: string(message), broken: &broken}
	for content, ok := w.next(); ok; content, ok = w.next() {
		switch w.tag {
		case requestDomain:
			request.Domain = content.text
		case requestCost:
			request.Cost = uint32(w.number)
		case requestDescriptor:
			at := min(len(request.Descriptors), descriptors.MaxDescriptors)
			request.Descriptors = slices.Grow(request.Descriptors[:at], 1)[:at+1]
			decodeDescriptor(content, &request.Descriptors[at])
		}
	}
	if broken {
		return errMalformed
	}
	return nil
}

func decodeDescriptor(w wire, d *descriptors.Descriptor) {
	*d = descriptors.Descriptor{Entries: d.Entries[:0]}
	override := wireOverride{multiplier: 1}
	for content, ok := w.next(); ok; content, ok = w.next() {
		switch w.tag {
		case descriptorEntry:
			if entry := decodeEntry(content); len(d.Entries) <= descriptors.MaxEntries {
				d.Entries = append(d.Entries, entry)
			}
		case descriptorOverride:
			override.decode(content)
		case descriptorCost:
			d.Cost, d.HasCost = decodeWrapper(content, d.Cost), true
		case descriptorRefund:
			d.Refund = w.number != 0
		}
	}
	if override.unit > 0 && int(override.unit) < len(units) {
		d.Override.Size = override.size
		d.Override.Window = ratelimit.Window{Unit: units[override.unit], Count: override.multiplier}
	}
}

func decodeEntry(w wire) (e descriptors.Entry) {
	for content, ok := w.next(); ok; content, ok = w.next() {
		switch w.tag {
		case entryKey:
			e.Key = content.text
		case entryValue:
			e.Value = content.text
		}
	}
	return e
}

type wireOverride struct {
	size, unit, multiplier uint32
	hasMultiplier          bool
}

func (o *wireOverride) decode(w wire) {
	for content, ok := w.next(); ok; content, ok = w.next() {
		switch w.tag {
		case overrideSize:
			o.size = uint32(w.number)
		case overrideUnit:
			o.unit = uint32(w.number)
		case overrideMultiplier:
			if !o.hasMultiplier {
				o.multiplier, o.hasMultiplier = 0, true
			}
			o.multiplier = uint32(decodeWrapper(content, uint64(o.multiplier)))
		}
	}
}

// decodeWrapper reads a UInt32Value or UInt64Value over an earlier value.
func decodeWrapper(w wire, value uint64) uint64 {
	for _, ok := w.next(); ok; _, ok = w.next() {
		if w.tag == wrapperValue {
			value = w.number
		}
	}
	return value
}

// units are in the order of Envoy's enum, to which WEEK came last.
var units = [...]ratelimit.Unit{
	0, ratelimit.Second, ratelimit.Minute, ratelimit.Hour, ratelimit.Day, ratelimit.Month, ratelimit.Year, ratelimit.Week,
}
