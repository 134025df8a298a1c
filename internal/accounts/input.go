package accounts

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// Optional is a field of a change. Left out, it keeps what there is; null clears it.
type Optional[T any] struct {
	Given bool
	Value T
}

// Set returns a field that is given.
func Set[T any](value T) Optional[T] { return Optional[T]{true, value} }

// IsZero leaves a field that is not given out of JSON.
func (o Optional[T]) IsZero() bool { return !o.Given }

// MarshalJSON implements [json.Marshaler].
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Optional[T]) UnmarshalJSON(text []byte) error {
	o.Given = true
	return json.Unmarshal(text, &o.Value)
}

// CleanName spells a name as the rule loader does.
func CleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// CheckName refuses a name that cannot be stored or be part of a path. The error names the field.
func CheckName(field, name string) error {
	switch {
	case name == "" || name == "." || name == ".." || name == "/":
		return apierror.New(apierror.Invalid, field, `it cannot be empty, ".", ".." or "/"`)
	case !utf8.ValidString(name):
		return apierror.New(apierror.Invalid, field, "it is not UTF-8")
	case !descriptors.ValidName(name):
		return apierror.New(apierror.Invalid, field, fmt.Sprintf("it must be one line of at most %d bytes, with no control characters", descriptors.MaxNameBytes))
	}
	return nil
}

// checkNote refuses a note that cannot be stored, or that would show a secret to every reader.
func checkNote(note string) error {
	switch {
	case !descriptors.ValidName(note):
		return CheckName("note", note)
	case generatedSecret.MatchString(note):
		return apierror.New(apierror.Invalid, "note", "it has a key or a token in it, and a note is not kept secret")
	}
	return nil
}

// isName reports whether a text is a name as it would be stored.
func isName(text string) bool { return CheckName("", text) == nil && text == CleanName(text) }
