// Package apierror has the error by which an operation on accounts, usage or the ledger says
// why it was refused. The admin API makes a status of its kind.
package apierror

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
	// Stale means that an If-Match was not met.
	Stale
	// Unavailable means that a store did not answer, or did not confirm.
	Unavailable
	// Unauthorized means that the caller's token has been revoked.
	Unauthorized
	// Forbidden means that the change needs a higher role.
	Forbidden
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

// ErrNotLoaded is the error for a call that comes before the accounts may be served.
var ErrNotLoaded = &Error{Kind: Unavailable, Message: "this replica has not loaded the accounts yet; check that it can reach its database and Redis"}

// New returns an [Error].
func New(kind Kind, field, message string) error {
	return &Error{Kind: kind, Field: field, Message: message}
}

// UnknownName is the error for a name that is not among the choices. It suggests the nearest.
func UnknownName(kind Kind, field, name string, choices []string) error {
	return New(kind, field, "the rules have none of that name"+suggest.Hint(name, choices))
}

// BeyondTier is the error for an act that could give an account more than its tier does, by a caller who may not.
func BeyondTier(field, act string) error {
	return New(Forbidden, field, act+" needs a token with the role admin")
}

// NotMade is the error for a change that is known to have had no effect.
func NotMade(store string, cause error) error {
	return New(Unavailable, "", fmt.Sprintf("the change was not made, so send it again: %s: %v", store, cause))
}

// MaybeMade is the error for a change that was sent to a store and not confirmed.
func MaybeMade(store string, cause error) error {
	return New(Unavailable, "", fmt.Sprintf("the change may have been applied; look, or send it again if that is safe: %s: %v", store, cause))
}

// ReadFailed is the error for a query that the database did not answer.
func ReadFailed(db fmt.Stringer, cause error) error {
	return New(Unavailable, "", fmt.Sprintf("cannot read %s: %v", db, cause))
}
