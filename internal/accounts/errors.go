package accounts

import (
	"fmt"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/suggest"
)

// Kind is what sort of thing went wrong.
type Kind int

// The kinds of error.
const (
	Invalid Kind = iota
	NotFound
	Conflict
	// Stale means that an If-Match was not met.
	Stale
	// Unavailable means that a store did not answer, or did not confirm.
	Unavailable
	// Unauthorized means that the caller's token has been revoked.
	Unauthorized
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

var errNotLoaded = &Error{Kind: Unavailable, Message: "this replica has not loaded the accounts yet; check that it can reach its database and Redis"}

// refuse returns an [Error].
func refuse(kind Kind, field, message string) error {
	return &Error{Kind: kind, Field: field, Message: message}
}

// unknownName is the error for a name that is not among the choices. It suggests the nearest.
func unknownName(kind Kind, field, name string, choices []string) error {
	return refuse(kind, field, "the rules have none of that name"+suggest.Hint(name, choices))
}

// notMade is the error for a change that is known to have had no effect.
func notMade(store string, cause error) error {
	return refuse(Unavailable, "", fmt.Sprintf("the change was not made, so send it again: %s: %v", store, cause))
}

// maybeMade is the error for a change that was sent to a store and not confirmed.
func maybeMade(store string, cause error) error {
	return refuse(Unavailable, "", fmt.Sprintf("the change may have been applied; look, or send it again if that is safe: %s: %v", store, cause))
}

// usageUnreadable is the error for a read that the store did not answer.
func usageUnreadable(cause error) error {
	return refuse(Unavailable, "", "usage cannot be read: "+cause.Error())
}

// readFailed is the error for a query that the database did not answer.
func readFailed(db *database.DB, cause error) error {
	return refuse(Unavailable, "", fmt.Sprintf("cannot read %s: %v", db, cause))
}
