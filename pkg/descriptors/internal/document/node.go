// Package document is the part of reading specs that YAML and JSON share: which
// keys may stand where, how numbers and rates may be spelled, and how a limit
// is read. Both formats therefore accept the same values, with the same messages.
//
// A parser presents its document as a tree of [Node] values, and a [Reader] walks it.
package document

import "github.com/tollgate-rls/tollgate/pkg/descriptors/spec"

// MaxNesting bounds the depth of a value, such as a list of limits or a rule's metadata.
const MaxNesting = 100

// The messages about a document as a whole.
const (
	// TooDeep is a format that takes [MaxNesting].
	TooDeep = "nested more than %d deep"
	Empty   = `is empty; a rule file starts with a line such as "domain: api"`
)

// Kind is the shape of a node.
type Kind uint8

// The kinds of node. A Scalar is text, a number or a boolean.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value in a parsed document.
type Node interface {
	Kind() Kind
	Position() spec.Position
	// Text returns a scalar or a null as it was spelled, so that 007, 1.10 and
	// no stay so. It is empty for a list or a map.
	Text() string
	// Items returns a list's items.
	Items() []Node
	// Fields returns a map's fields in the order written, repeated keys included.
	// The caller may change the slice.
	Fields() []Field
}

// Field is one key of a map, with its value.
type Field struct {
	// Name is what messages call the field.
	Name       string
	Key, Value Node
	// Inherited is set for a field that came by a YAML merge. The map's own fields beat it.
	Inherited bool
}

// OneOrMany returns the items of a list, or anything else as a list of one.
func OneOrMany(n Node) []Node {
	if n.Kind() == List {
		return n.Items()
	}
	return []Node{n}
}

func isSingleValue(n Node) bool { return n.Kind() == Scalar || n.Kind() == Null }
