package ruleyaml

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/internal/document"
)

// maxAliasedValues bounds the number of values that a source's aliases expand to.
const maxAliasedValues = 5_000_000

// maxFileNesting bounds the depth of a rule file. Each level of rules is a list and a map.
const maxFileNesting = 2*descriptors.MaxEntries + document.MaxNesting

// boundsCheck finds a source that would be too large or too deep once its
// aliases are expanded, without expanding them.
type boundsCheck struct {
	maxNesting int
	// anchored holds the size of each anchored node that has been measured to its end.
	anchored      map[*yaml.Node]treeSize
	aliasedValues int
	// failedAt is the node at which a bound was passed, or nil. failure is the message.
	failedAt *yaml.Node
	failure  string
}

// treeSize is the size of a node with everything in it.
type treeSize struct{ values, height int }

func newBoundsCheck(maxNesting int) *boundsCheck {
	return &boundsCheck{maxNesting: maxNesting, anchored: map[*yaml.Node]treeSize{}}
}

// measure returns the expanded size of a node at a depth. It stops at the first failure.
func (c *boundsCheck) measure(n *yaml.Node, depth int) treeSize {
	size := treeSize{values: 1}
	if n.Kind == yaml.AliasNode {
		size = c.measureAlias(n)
	}
	if depth+size.height > c.maxNesting {
		c.failedAt, c.failure = n, fmt.Sprintf(document.TooDeep, c.maxNesting)
	}
	for _, child := range n.Content {
		if c.failedAt != nil {
			break
		}
		childSize := c.measure(child, depth+1)
		size.values += childSize.values
		size.height = max(size.height, childSize.height+1)
	}
	if n.Anchor != "" {
		c.anchored[n] = size
	}
	return size
}

func (c *boundsCheck) measureAlias(alias *yaml.Node) treeSize {
	size, measured := c.anchored[alias.Alias]
	c.aliasedValues += size.values
	switch {
	case !measured:
		c.failedAt, c.failure = alias, "this alias is inside the value that it refers to"
	case c.aliasedValues > maxAliasedValues:
		c.failedAt, c.failure = alias, fmt.Sprintf("aliases expand to more than %d values", maxAliasedValues)
	}
	return size
}
