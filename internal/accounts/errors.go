package accounts

import (
	"fmt"

	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Kind is what sort of thing went wrong.
type Kind int

// The kinds of error.
const (
	Invalid Kind = iota
	NotFound
	Conflict
	// Unavailable means that the store did not answer, or did not confirm.
	Unavailable
)

// Error is why a call was refused. It repeats none of the caller's values,
// because an API key may have been put in any of them by mistake.
type Error struct {
	Kind Kind
	// Field is the field, column or parameter at fault, if one is.
	Field   string
	Message string
	// Rows are an import's bad rows.
	Rows []BadRow
}

// BadRow is one fault in an imported file.
type BadRow struct {
	Line    int    `json:"line"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

var errNotLoaded = &Error{Kind: Unavailable, Message: "this replica has not loaded the accounts yet; check that it can reach Redis"}

func refuse(kind Kind, field, message string) error {
	return &Error{Kind: kind, Field: field, Message: message}
}

func unknown(kind Kind, field, name string, choices []string) error {
	return refuse(kind, field, "the rules have none of that name"+suggest.Hint(name, choices))
}

func unconfirmed(store string, cause error) error {
	return refuse(Unavailable, "", fmt.Sprintf("the change was not confirmed by %s, so take it as failed and send it again: %v", store, cause))
}
