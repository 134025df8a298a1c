package ruleyaml

import (
	"math"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/internal/document"
)

// metadata reads a free-form map, which replies hand to Envoy as it is.
// depth is the number of maps and lists of metadata around it.
func (r *reader) metadata(n document.Node, depth int) *structpb.Struct {
	values := map[string]*structpb.Value{}
	for _, f := range r.Map(n, "metadata") {
		if !f.Inherited || values[f.Name] == nil {
			values[f.Name] = r.metadataValue(f.Value, depth+1)
		}
	}
	return &structpb.Struct{Fields: values}
}

func (r *reader) metadataValue(n document.Node, depth int) *structpb.Value {
	if depth > document.MaxNesting {
		r.Failf(n, document.TooDeep, document.MaxNesting)
		return structpb.NewNullValue()
	}
	switch n.Kind() {
	case document.Map:
		return structpb.NewStructValue(r.metadata(n, depth))
	case document.List:
		list := &structpb.ListValue{}
		for _, item := range n.Items() {
			list.Values = append(list.Values, r.metadataValue(item, depth+1))
		}
		return structpb.NewListValue(list)
	case document.Null:
		return structpb.NewNullValue()
	}
	return r.metadataScalar(n.(node))
}

// metadataScalar gives a scalar the type that YAML sees in it.
func (r *reader) metadataScalar(n node) *structpb.Value {
	switch n.yaml.ShortTag() {
	case "!!bool":
		return structpb.NewBoolValue(strings.EqualFold(n.Text(), "true"))
	case "!!int", "!!float":
		var number float64
		err := n.yaml.Decode(&number)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			r.Failf(n, "a number in metadata must be finite")
		}
		return structpb.NewNumberValue(number)
	}
	return structpb.NewStringValue(n.Text())
}
