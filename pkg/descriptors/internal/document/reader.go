package document

import (
	"slices"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/descriptors/spec"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Reader turns nodes into the values of specs. It collects what is wrong and
// carries on with a harmless value, so that one run reports everything.
type Reader struct {
	Problems spec.Problems
}

// Failf reports an error at a node.
func (r *Reader) Failf(n Node, format string, args ...any) {
	r.Problems.Failf(n.Position(), format, args...)
}

func (r *Reader) warnf(n Node, format string, args ...any) {
	r.Problems.Warnf(n.Position(), format, args...)
}

// List returns the items of a field that must be a list.
func (r *Reader) List(f Field) []Node {
	if f.Value.Kind() != List {
		r.Failf(f.Value, `%s must be a list, with "- " before each item`, f.Name)
		return nil
	}
	return f.Value.Items()
}

// Map returns the fields of a node that must be a map. Messages call it what.
func (r *Reader) Map(n Node, what string) []Field {
	if n.Kind() != Map {
		r.Failf(n, "%s must be a map of keys and values", what)
		return nil
	}
	return n.Fields()
}

// Section reads a map whose keys are those of a section, and reports any others.
// It returns each key that has a value once, with its name in lower case.
func (r *Reader) Section(n Node, in *Section) ([]Field, spec.Origin) {
	before := len(r.Problems)
	fields := r.knownFields(n, in)
	fields = r.dropNulls(fields)

	origin := spec.Origin{
		Position:   n.Position(),
		Keys:       make([]spec.Key, len(fields)),
		Incomplete: r.Problems[before:].Failed(),
	}
	for i, f := range fields {
		origin.Keys[i] = spec.Key{Name: f.Name, At: f.Key.Position(), ValueAt: f.Value.Position(), Nested: !isSingleValue(f.Value)}
	}
	return fields, origin
}

// knownFields returns a map's fields without the unknown and the repeated ones.
func (r *Reader) knownFields(n Node, in *Section) []Field {
	written := r.Map(n, in.Name)
	known := written[:0]
	for _, f := range written {
		f.Name = strings.ToLower(f.Name)
		earlier := slices.IndexFunc(known, func(other Field) bool { return other.Name == f.Name })
		switch {
		case !slices.Contains(in.Keys, f.Name):
			r.reportUnknownKey(f, in)
		case earlier < 0:
			known = append(known, f)
		case f.Inherited: // the earlier one counts
		case in.tolerates(f.Name):
			r.warnf(f.Key, "%s is also on line %d; this one counts", f.Name, known[earlier].Key.Position().Line)
			known[earlier] = f
		default:
			r.Failf(f.Key, "%s is also on line %d; keep one", f.Name, known[earlier].Key.Position().Line)
		}
	}
	return known
}

// dropNulls removes the fields that have no value. For most keys that is an
// error: an empty cidr beside "action: deny" would otherwise deny everyone.
func (r *Reader) dropNulls(fields []Field) []Field {
	kept := fields[:0]
	for _, f := range fields {
		switch {
		case f.Value.Kind() != Null:
			kept = append(kept, f)
		case !isImported(f.Name) && f.Name != "api_keys":
			r.Failf(f.Key, "%s has no value", f.Name)
		}
	}
	return kept
}

func (r *Reader) reportUnknownKey(f Field, in *Section) {
	belongs := whereKeyBelongs(f.Name)
	switch {
	case in == InAPIKey && suggest.Closest(f.Name, in.Keys) == "":
		r.Failf(f.Key, "unknown key, not shown in case it is a secret%s", suggest.Hint("", in.Keys))
	case belongs == "":
		r.Failf(f.Key, "unknown key %q%s", f.Key.Text(), suggest.Hint(f.Name, in.Keys))
	case in.tolerates(f.Name):
		r.warnf(f.Key, "%s does nothing here; it belongs %s", f.Name, belongs)
	default:
		r.Failf(f.Key, "%s cannot stand here; it belongs %s", f.Name, belongs)
	}
}
