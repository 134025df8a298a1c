package ruleyaml

import (
	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/internal/document"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
)

// node is a [document.Node] of YAML. It follows aliases and expands merges.
type node struct {
	yaml   *yaml.Node
	reader *reader
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isMergeKey(n *yaml.Node) bool { return n.Value == "<<" && n.ShortTag() == "!!merge" }

func (n node) Kind() document.Kind {
	switch {
	case n.yaml.Kind == yaml.MappingNode:
		return document.Map
	case n.yaml.Kind == yaml.SequenceNode:
		return document.List
	case isNull(n.yaml):
		return document.Null
	}
	return document.Scalar
}

func (n node) Position() spec.Position { return n.reader.position(n.yaml.Line, n.yaml.Column) }

func (n node) Text() string { return n.yaml.Value }

func (n node) Items() []document.Node {
	items := make([]document.Node, len(n.yaml.Content))
	for i := range items {
		items[i] = n.child(i)
	}
	return items
}

// Fields returns the map's own fields, and then those that it merges with "<<".
func (n node) Fields() []document.Field {
	fields := make([]document.Field, 0, len(n.yaml.Content)/2)
	var inherited []document.Field
	for i := 0; i < len(n.yaml.Content); i += 2 {
		key, value := n.child(i), n.child(i+1)
		switch {
		case key.yaml.Kind != yaml.ScalarNode:
			n.reader.Failf(key, "a key must be plain text")
		case isMergeKey(key.yaml):
			for _, merged := range document.OneOrMany(value) {
				inherited = append(inherited, n.reader.Map(merged, `what "<<" merges`)...)
			}
		default:
			fields = append(fields, document.Field{Name: key.Text(), Key: key, Value: value})
		}
	}
	for _, f := range inherited {
		f.Inherited = true
		fields = append(fields, f)
	}
	return fields
}

// child returns the node at an index of the content or, for an alias, what it refers to.
func (n node) child(i int) node {
	child := n.yaml.Content[i]
	if child.Kind == yaml.AliasNode {
		child = child.Alias
	}
	return node{child, n.reader}
}
