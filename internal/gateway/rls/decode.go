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
// any header, and lets a request through, unlimited, when its call fails.

var errMalformed = errors.New("not a protobuf RateLimitRequest")

// fieldReader reads the fields of one protobuf message, in order.
type fieldReader struct {
	// bytes is the unread rest of the message. text is the same as a string: a
	// slice of one copy of the request, so that reading a string allocates nothing.
	bytes []byte
	text  string
	// malformed is set when a field cannot be read. The readers of a request share it.
	malformed *bool

	// tag is the current field's number and type.
	tag uint64
	// value is the current field's value if it is a varint, or its length if it is nested.
	value uint64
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

// next moves to the next field, and returns a reader of its content if it is a
// string or a message. ok is false at the end, and at a malformed field.
func (r *fieldReader) next() (content fieldReader, ok bool) {
	if len(r.bytes) == 0 {
		return content, false
	}
	number, kind, tagLength := protowire.ConsumeTag(r.bytes)
	if tagLength < 0 {
		*r.malformed = true
		return content, false
	}
	valueLength := protowire.ConsumeFieldValue(number, kind, r.bytes[tagLength:])
	if valueLength < 0 {
		*r.malformed = true
		return content, false
	}
	end := tagLength + valueLength
	r.tag = protowire.EncodeTag(number, kind)
	r.value, _ = protowire.ConsumeVarint(r.bytes[tagLength:end])
	if kind == protowire.BytesType {
		start := end - int(r.value)
		content = fieldReader{bytes: r.bytes[start:end], text: r.text[start:end], malformed: r.malformed}
	}
	r.bytes, r.text = r.bytes[end:], r.text[end:]
	return content, true
}

// decodeRequest overwrites request, and reuses its memory. It keeps at most one
// descriptor or entry beyond each bound of a request. That is enough to have
// a huge request refused, without the cost of building it.
func decodeRequest(message []byte, request *descriptors.Request) error {
	*request = descriptors.Request{Descriptors: request.Descriptors[:0]}
	var malformed bool
	entriesLeft := descriptors.MaxRequestEntries + 1
	r := fieldReader{bytes: message, text: string(message), malformed: &malformed}
	for content, ok := r.next(); ok; content, ok = r.next() {
		switch r.tag {
		case requestDomain:
			request.Domain = content.text
		case requestCost:
			request.Cost = uint32(r.value)
		case requestDescriptor:
			// Growing the slice, unlike append, keeps the earlier entries' memory for reuse.
			at := min(len(request.Descriptors), descriptors.MaxDescriptors)
			request.Descriptors = slices.Grow(request.Descriptors[:at], 1)[:at+1]
			d := &request.Descriptors[at]
			decodeDescriptor(content, d, min(entriesLeft, descriptors.MaxEntries+1))
			entriesLeft -= len(d.Entries)
		}
	}
	if malformed {
		return errMalformed
	}
	return nil
}

// mostEntriesReused keeps the memory of a rare deep descriptor from staying with every later request.
const mostEntriesReused = 64

// decodeDescriptor overwrites d, and keeps at most mostEntries entries.
func decodeDescriptor(r fieldReader, d *descriptors.Descriptor, mostEntries int) {
	if cap(d.Entries) > mostEntriesReused {
		d.Entries = nil
	}
	*d = descriptors.Descriptor{Entries: d.Entries[:0]}
	override := overrideFields{multiplier: 1}
	for content, ok := r.next(); ok; content, ok = r.next() {
		switch r.tag {
		case descriptorEntry:
			entry := decodeEntry(content)
			if len(d.Entries) < mostEntries {
				d.Entries = append(d.Entries, entry)
			}
		case descriptorOverride:
			override.decode(content)
		case descriptorCost:
			d.Cost, d.HasCost = decodeWrapper(content, d.Cost), true
		case descriptorRefund:
			d.Refund = r.value != 0
		}
	}
	unitIsKnown := override.unit > 0 && int(override.unit) < len(units)
	if unitIsKnown {
		d.Override.Size = override.size
		d.Override.Window = ratelimit.Window{Unit: units[override.unit], Count: override.multiplier}
	}
}

func decodeEntry(r fieldReader) (e descriptors.Entry) {
	for content, ok := r.next(); ok; content, ok = r.next() {
		switch r.tag {
		case entryKey:
			e.Key = content.text
		case entryValue:
			e.Value = content.text
		}
	}
	return e
}

// overrideFields is a RateLimitOverride as it was sent.
type overrideFields struct {
	size, unit, multiplier uint32
	hasMultiplier          bool
}

func (o *overrideFields) decode(r fieldReader) {
	for content, ok := r.next(); ok; content, ok = r.next() {
		switch r.tag {
		case overrideSize:
			o.size = uint32(r.value)
		case overrideUnit:
			o.unit = uint32(r.value)
		case overrideMultiplier:
			if !o.hasMultiplier {
				o.multiplier, o.hasMultiplier = 0, true
			}
			o.multiplier = uint32(decodeWrapper(content, uint64(o.multiplier)))
		}
	}
}

// decodeWrapper reads a UInt32Value or UInt64Value. If it is empty the earlier
// value stays, because protobuf merges a message that is sent twice.
func decodeWrapper(r fieldReader, value uint64) uint64 {
	for _, ok := r.next(); ok; _, ok = r.next() {
		if r.tag == wrapperValue {
			value = r.value
		}
	}
	return value
}

// units are in the order of Envoy's enum, to which WEEK came last.
var units = [...]ratelimit.Unit{
	0, ratelimit.Second, ratelimit.Minute, ratelimit.Hour, ratelimit.Day, ratelimit.Month, ratelimit.Year, ratelimit.Week,
}
