package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// ParseJSON parses one JSON value that is not null.
//
// It reads token by token, because decoding into a map would lose the order
// of keys and hide repeated ones.
func ParseJSON(text []byte) (Node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New(Empty)
	}
	if !utf8.Valid(text) {
		return nil, errors.New("not valid JSON: it is not UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	p := jsonParser{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	root, err := p.value(1)
	if err != nil {
		return nil, err
	}
	if root.kind == Null {
		return nil, errors.New(Empty)
	}
	return root, nil
}

type jsonNode struct {
	kind     Kind
	position spec.Position
	text     string
	items    []Node
	fields   []Field
}

func (n *jsonNode) Kind() Kind              { return n.kind }
func (n *jsonNode) Position() spec.Position { return n.position }
func (n *jsonNode) Text() string            { return n.text }
func (n *jsonNode) Items() []Node           { return n.items }
func (n *jsonNode) Fields() []Field         { return slices.Clone(n.fields) }

// jsonParser builds nodes from text that is known to be valid JSON.
type jsonParser struct {
	text    []byte
	decoder *json.Decoder
	// offset is how far lines have been counted. It is on line, which starts at lineStart.
	offset, line, lineStart int
}

// value reads the next value, with everything in it.
func (p *jsonParser) value(depth int) (*jsonNode, error) {
	if depth > MaxNesting {
		return nil, fmt.Errorf(TooDeep, MaxNesting)
	}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	n := &jsonNode{position: p.position()}
	switch token {
	case json.Delim('['):
		n.kind = List
		return n, p.content(n, depth+1)
	case json.Delim('{'):
		n.kind = Map
		return n, p.content(n, depth+1)
	case nil:
		n.kind, n.text = Null, "null"
	default:
		n.kind, n.text = Scalar, fmt.Sprint(token)
	}
	return n, nil
}

// content reads the items of a list or the fields of a map, and the closing bracket.
func (p *jsonParser) content(n *jsonNode, depth int) error {
	for p.decoder.More() {
		next, err := p.value(depth)
		if err != nil {
			return err
		}
		if n.kind == List {
			n.items = append(n.items, next)
			continue
		}
		value, err := p.value(depth)
		if err != nil {
			return err
		}
		n.fields = append(n.fields, Field{Name: next.text, Key: next, Value: value})
	}
	_, err := p.decoder.Token()
	return err
}

// position returns where the latest token ends. That is enough to put problems
// in order and to name a key's line, since no token spans two lines.
func (p *jsonParser) position() spec.Position {
	for end := int(p.decoder.InputOffset()); p.offset < end; p.offset++ {
		if p.text[p.offset] == '\n' {
			p.line++
			p.lineStart = p.offset + 1
		}
	}
	return spec.Position{Line: p.line, Column: p.offset - p.lineStart}
}
