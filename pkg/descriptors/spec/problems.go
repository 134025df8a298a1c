package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Problem is something wrong in the rules. Its message never holds a rule's
// value or an API key.
type Problem struct {
	Position Position
	Message  string
	// Warning is set if the rules load all the same.
	Warning bool
}

func (p Problem) String() string {
	if p.Warning {
		return fmt.Sprintf("%s: warning: %s", p.Position, p.Message)
	}
	return fmt.Sprintf("%s: %s", p.Position, p.Message)
}

// Problems is a list of problems. As an error it shows all of them, one to a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Failf adds a problem that keeps the rules from loading.
func (ps *Problems) Failf(at Position, format string, args ...any) {
	*ps = append(*ps, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (ps *Problems) Warnf(at Position, format string, args ...any) {
	*ps = append(*ps, Problem{Position: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Failed reports whether any of the problems is more than a warning.
func (ps Problems) Failed() bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return !p.Warning })
}

// Sorted returns the problems in the order of their positions. It drops repeats,
// which arise when YAML aliases use one faulty value in several places.
func (ps Problems) Sorted() Problems {
	sorted := slices.SortedFunc(slices.Values(ps), func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(a.Position.File, b.Position.File),
			cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column),
			cmp.Compare(a.Message, b.Message),
		)
	})
	return slices.Compact(sorted)
}

// WithoutPositions returns an error of the sorted messages alone, warnings
// included, or nil if there are none. It is for input that is not a file.
func (ps Problems) WithoutPositions() error {
	var messages []error
	for _, p := range ps.Sorted() {
		messages = append(messages, errors.New(p.Message))
	}
	return errors.Join(messages...)
}
