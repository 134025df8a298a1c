package rls

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// describeBadJSON says where and why text is not a RateLimitRequest.
//
// The errors of the JSON libraries quote their input, which may be an API key,
// so their text is never used. This reads the request again, and reports only a
// position and words from the schema.
func describeBadJSON(text []byte) error {
	if err := checkSyntax(text); err != nil {
		return err
	}
	checker := schemaChecker{text: text, decoder: json.NewDecoder(bytes.NewReader(text))}
	checker.decoder.UseNumber()
	schema := new(rlsv3.RateLimitRequest).ProtoReflect().Descriptor()
	if err := checker.checkMessage(checker.next(), schema); err != nil {
		return err
	}
	return errors.New("it does not fit the schema")
}

func checkSyntax(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	// With a space added, a text that is cut short fails beyond its own end.
	var ignored json.RawMessage
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(append(text, ' '), &ignored))
	if !ok || int(syntax.Offset) > len(text) {
		return errorAt(text, len(text), "unexpected end of the text")
	}
	return errorAt(text, int(syntax.Offset)-1, "invalid value or punctuation")
}

// errorAt returns a message with the line and the column of an offset in text.
func errorAt(text []byte, offset int, message string) error {
	before := text[:max(offset, 0)]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("(line %d:%d): %s", line, column, message)
}

// schemaChecker finds the first place where valid JSON departs from a protobuf schema.
type schemaChecker struct {
	text    []byte
	decoder *json.Decoder
}

// token is a bracket, a name or a plain value, with the offsets that bound it in the text.
type token struct {
	value      json.Token
	start, end int
}

func (c *schemaChecker) next() token {
	rest := c.text[c.decoder.InputOffset():]
	start := len(c.text) - len(bytes.TrimLeft(rest, " \t\r\n,:"))
	value, _ := c.decoder.Token() // the syntax is known to be valid
	return token{value: value, start: start, end: int(c.decoder.InputOffset())}
}

// checkMessage reads the object that begins with first.
func (c *schemaChecker) checkMessage(first token, schema protoreflect.MessageDescriptor) error {
	if first.value != json.Delim('{') {
		return errorAt(c.text, first.start, "unexpected token; an object belongs here")
	}
	seen := map[protoreflect.FieldNumber]bool{}
	for c.decoder.More() {
		nameToken := c.next()
		name, _ := nameToken.value.(string)
		field := findField(schema, name)
		if field == nil {
			return errorAt(c.text, nameToken.start, describeUnknownField(schema, name))
		}
		if seen[field.Number()] {
			return errorAt(c.text, nameToken.start, fmt.Sprintf("duplicate field %q", field.JSONName()))
		}
		seen[field.Number()] = true
		if err := c.checkField(c.next(), field); err != nil {
			return err
		}
	}
	c.next() // the closing brace
	return nil
}

// checkField reads the value that begins with first.
func (c *schemaChecker) checkField(first token, field protoreflect.FieldDescriptor) error {
	switch {
	case first.value == nil:
		return nil // null leaves any field unset
	case field.IsList():
		return c.checkList(first, field)
	case field.Message() != nil && !isWrapper(field.Message()):
		return c.checkMessage(first, field.Message())
	}
	return c.checkScalar(first, field)
}

// checkList reads a list of messages, which is the only kind that a request has.
func (c *schemaChecker) checkList(first token, field protoreflect.FieldDescriptor) error {
	if first.value != json.Delim('[') {
		return errorAt(c.text, first.start, "unexpected token; "+field.JSONName()+" is a list")
	}
	for c.decoder.More() {
		if err := c.checkMessage(c.next(), field.Message()); err != nil {
			return err
		}
	}
	c.next() // the closing bracket
	return nil
}

// checkScalar asks protojson whether it takes this one value for this field.
func (c *schemaChecker) checkScalar(value token, field protoreflect.FieldDescriptor) error {
	oneField := fmt.Appendf(nil, "{%q:%s}", field.JSONName(), c.text[value.start:value.end])
	if protojson.Unmarshal(oneField, dynamicpb.NewMessage(field.ContainingMessage())) == nil {
		return nil
	}
	kind := field.Kind()
	if wrapper := field.Message(); wrapper != nil {
		kind = wrapper.Fields().Get(0).Kind()
	}
	return errorAt(c.text, value.start, fmt.Sprintf("invalid value for %s field %s", kind, field.JSONName()))
}

// isWrapper reports whether a message is one such as UInt64Value, which JSON writes as its bare value.
func isWrapper(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Path() == "google/protobuf/wrappers.proto"
}

// findField returns the field of a name such as hitsAddend or hits_addend, or nil.
func findField(schema protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if field := schema.Fields().ByJSONName(name); field != nil {
		return field
	}
	return schema.Fields().ByTextName(name)
}

// describeUnknownField repeats a name only if it is a field's name misspelt.
// Any other could be an API key in the wrong place.
func describeUnknownField(schema protoreflect.MessageDescriptor, name string) string {
	known := make([]string, schema.Fields().Len())
	for i := range known {
		known[i] = schema.Fields().Get(i).JSONName()
	}
	if suggest.Closest(name, known) == "" {
		return "unknown field" + suggest.Hint(name, known)
	}
	return fmt.Sprintf("unknown field %q%s", name, suggest.Hint(name, known))
}
