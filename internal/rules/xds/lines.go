package xds

import "github.com/tollgate-rls/tollgate/pkg/descriptors/spec"

// lineCounter gives positions to the parts of a resource, which has no text.
//
// They are the positions in the resource's JSON, with every field that is not an
// unset message written out, one value to a line, and one space of indent a level.
// The caller goes through the resource in that order.
type lineCounter struct {
	file string
	// line is the latest line, and depth the number of brackets that are open.
	line, depth int
}

// next moves to the next line, and returns where its text begins.
func (c *lineCounter) next() spec.Position {
	c.line++
	return spec.Position{File: c.file, Line: c.line, Column: c.depth + 1}
}

// key moves to the line of a field.
func (c *lineCounter) key(name string) spec.Key {
	at := c.next()
	valueAt := at
	valueAt.Column += len(`"` + name + `": `)
	return spec.Key{Name: name, At: at, ValueAt: valueAt}
}

// open begins a list or an object on the current line.
func (c *lineCounter) open() { c.depth++ }

// close ends a list or an object of that many items. An empty one ends on the line where it began.
func (c *lineCounter) close(items int) {
	c.depth--
	if items > 0 {
		c.line++
	}
}
