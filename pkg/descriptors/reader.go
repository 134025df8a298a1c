package descriptors

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// A source past these bounds is refused before it is read any further.
const (
	MaxSourceBytes = 64 << 20
	// maxAliased bounds the values that a source's aliases expand to.
	maxAliased = 5_000_000
	// maxNesting leaves room for MaxEntries levels of rules, each a list and a map.
	maxNesting = 100
)

// reader walks YAML nodes and collects what is wrong with them, so that one
// run reports everything.
type reader struct {
	file     string
	problems Problems
	errors   int
}

func (r *reader) at(n *yaml.Node) Position { return Position{r.file, n.Line, n.Column} }

func (r *reader) failAt(at Position, format string, args ...any) {
	r.errors++
	r.problems = append(r.problems, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) warnAt(at Position, format string, args ...any) {
	r.problems = append(r.problems, Problem{Position: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (r *reader) fail(n *yaml.Node, format string, args ...any) { r.failAt(r.at(n), format, args...) }
func (r *reader) warn(n *yaml.Node, format string, args ...any) { r.warnAt(r.at(n), format, args...) }

// documents parses a source, and returns the documents that are not empty.
func (r *reader) documents(source Source) []*yaml.Node {
	r.file = source.Name
	whole := Position{File: source.Name}
	if len(source.Text) > MaxSourceBytes {
		r.failAt(whole, "larger than %d MiB; split it into several files", MaxSourceBytes>>20)
		return nil
	}
	var documents []*yaml.Node
	size := expansion{sizes: map[*yaml.Node]extent{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(source.Text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			r.failSyntax(source, err)
			return nil
		}
		if size.measure(&document, 0); size.culprit != nil {
			r.fail(size.culprit, "%s", size.fault)
			return nil
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
	if len(documents) == 0 {
		r.failAt(whole, `is empty; a rule file starts with a line such as "domain: api"`)
	}
	return documents
}

func (r *reader) failSyntax(source Source, err error) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		r.failAt(Position{File: r.file}, "%v", err)
	case syntax.Stage == yaml.ReaderStage:
		before := source.Text[:min(syntax.Mark.Index, len(source.Text))]
		at := Position{r.file, 1 + bytes.Count(before, []byte("\n")), len(before) - bytes.LastIndexByte(before, '\n')}
		r.failAt(at, "%s; save the file as UTF-8", syntax.Message)
	case syntax.Stage == yaml.ComposerStage && strings.HasPrefix(syntax.Message, "unknown anchor"):
		r.failAt(Position{r.file, syntax.Mark.Line, syntax.Mark.Column},
			"this alias has no anchor; if it is a value that starts with *, put it in quotes")
	default:
		message := syntax.Message
		if syntax.ContextMsg != "" {
			message += fmt.Sprintf(" %s from line %d", syntax.ContextMsg, syntax.ContextMark.Line)
		}
		r.failAt(Position{r.file, syntax.Mark.Line, syntax.Mark.Column}, "not valid YAML: %s%s", message, invisibleCause(source.Text, syntax.Mark.Line))
	}
}

// invisibleCause names what an editor does not show, if it is at or before a line.
func invisibleCause(text []byte, lastLine int) string {
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case number == lastLine && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return "; indent with spaces, not tabs"
		case number <= lastLine && bytes.Contains(line, []byte("\u00a0")):
			return fmt.Sprintf("; line %d has a no-break space", number)
		}
	}
	return ""
}

// expansion measures what aliases would expand to, without expanding them.
type expansion struct {
	sizes   map[*yaml.Node]extent // of the anchored nodes
	aliased int
	culprit *yaml.Node
	fault   string
}

type extent struct{ values, height int }

func (e *expansion) measure(n *yaml.Node, depth int) extent {
	own := extent{values: 1}
	if n.Kind == yaml.AliasNode {
		var complete bool
		own, complete = e.sizes[n.Alias]
		if e.aliased += own.values; !complete {
			e.culprit, e.fault = n, "this alias is inside the value that it refers to"
		} else if e.aliased > maxAliased {
			e.culprit, e.fault = n, fmt.Sprintf("aliases expand to more than %d values", maxAliased)
		}
	}
	if depth+own.height > maxNesting {
		e.culprit, e.fault = n, fmt.Sprintf("nested more than %d deep", maxNesting)
	}
	for _, child := range n.Content {
		if e.culprit != nil {
			break
		}
		size := e.measure(child, depth+1)
		own = extent{own.values + size.values, max(own.height, size.height+1)}
	}
	if n.Anchor != "" {
		e.sizes[n] = own
	}
	return own
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// field is one key of a map, with its value.
type field struct {
	name       string
	key, value *yaml.Node
	// merged is set for a field that came by "<<", which the map's own beat.
	merged bool
}

// pairs returns a map's fields as written, and then those of its merges.
func (r *reader) pairs(n *yaml.Node, what string) []field {
	if n.Kind != yaml.MappingNode {
		r.fail(n, "%s must be a map of keys and values", what)
		return nil
	}
	fields := make([]field, 0, len(n.Content)/2)
	var merged []field
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch {
		case key.Kind != yaml.ScalarNode:
			r.fail(key, "a key must be plain text")
		case key.Value == "<<" && key.ShortTag() == "!!merge":
			for _, source := range oneOrMany(value) {
				merged = append(merged, r.pairs(source, `what "<<" merges`)...)
			}
		default:
			fields = append(fields, field{name: key.Value, key: key, value: value})
		}
	}
	for _, f := range merged {
		f.merged = true
		fields = append(fields, f)
	}
	return fields
}

// oneOrMany returns the items of a list, or anything else as a list of one.
func oneOrMany(n *yaml.Node) []*yaml.Node {
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = resolve(item)
	}
	return items
}

func (r *reader) list(f field) []*yaml.Node {
	if f.value.Kind != yaml.SequenceNode {
		r.fail(f.value, `%s must be a list, with "- " before each item`, f.name)
		return nil
	}
	return oneOrMany(f.value)
}

// fields is a map's known keys that have a value.
type fields []field

func (fs fields) get(name string) (field, bool) {
	i := slices.IndexFunc(fs, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{}, false
	}
	return fs[i], true
}

func (fs fields) has(name string) bool {
	_, ok := fs.get(name)
	return ok
}

// fields reads a map that stands in a place, and reports the keys that do not
// belong there.
func (r *reader) fields(n *yaml.Node, in *place) fields {
	pairs := r.pairs(n, in.name)
	known := fields(pairs[:0])
	for _, f := range pairs {
		f.name = strings.ToLower(f.name)
		earlier := slices.IndexFunc(known, func(other field) bool { return other.name == f.name })
		switch {
		case !slices.Contains(in.keys, f.name):
			r.reportStray(f, in)
		case earlier < 0:
			known = append(known, f)
		case f.merged:
		case in.tolerates(f.name):
			r.warn(f.key, "%s is also on line %d; this one counts", f.name, known[earlier].key.Line)
			known[earlier] = f
		default:
			r.fail(f.key, "%s is also on line %d; keep one", f.name, known[earlier].key.Line)
		}
	}
	return slices.DeleteFunc(known, func(f field) bool {
		// An empty cidr beside "action: deny" would deny everyone.
		if isNull(f.value) && !slices.Contains(importedKeys, f.name) && f.name != "api_keys" {
			r.fail(f.key, "%s has no value", f.name)
		}
		return isNull(f.value)
	})
}

func (r *reader) reportStray(f field, in *place) {
	home := homeOf(f.name, in)
	switch {
	case in == &inAPIKey && suggest.Closest(f.name, in.keys) == "":
		r.fail(f.key, "unknown key, not shown in case it is a secret%s", suggest.Hint("", in.keys))
	case home == "":
		r.fail(f.key, "unknown key %q%s", f.key.Value, suggest.Hint(f.name, in.keys))
	case in.tolerates(f.name):
		r.warn(f.key, "%s does nothing here; it belongs %s", f.name, home)
	default:
		r.fail(f.key, "%s cannot stand here; it belongs %s", f.name, home)
	}
}
