package spec

import (
	"fmt"
	"slices"
)

// Position is a place in a source. A line of 0 means the source as a whole.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Origin says where a spec was read from. A spec that a program makes may leave it empty.
type Origin struct {
	// Position is where the spec begins.
	Position Position
	// Keys are the keys that the source wrote, in its order.
	Keys []Key
	// Incomplete is set if the reader has reported a key as wrong. The check then
	// does not report keys as missing, because a misspelling is the likely cause.
	Incomplete bool
}

// Key says where one key of a spec is.
type Key struct {
	Name string
	// At is where the key is, and ValueAt where its value is.
	At, ValueAt Position
	// Nested is set if the value is a list or a map. Where text belongs, the
	// reader has reported that, and has left the spec's field empty.
	Nested bool
	// Items says where each item is, if the value is a list of texts.
	Items []Key
}

// Has reports whether the source wrote a key.
func (o *Origin) Has(name string) bool { return o.index(name) >= 0 }

// Key returns where a key is. If that is not known, it is where the spec begins.
func (o *Origin) Key(name string) Key {
	if i := o.index(name); i >= 0 {
		return o.Keys[i]
	}
	return Key{Name: name, At: o.Position, ValueAt: o.Position}
}

func (o *Origin) index(name string) int {
	return slices.IndexFunc(o.Keys, func(key Key) bool { return key.Name == name })
}

// Item returns where an item of the key's list is. If that is not known, it is where the key is.
func (k Key) Item(i int) Key {
	if i < len(k.Items) {
		return k.Items[i]
	}
	return k
}
