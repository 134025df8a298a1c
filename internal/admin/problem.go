package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tollgate-rls/tollgate/internal/accounts"
)

// Problem is the body of a failed call (RFC 9457).
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail starts with Field, if that is set.
	Detail string            `json:"detail"`
	Field  string            `json:"field,omitempty"`
	Rows   []accounts.BadRow `json:"rows,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

func invalid(field, message string) error {
	return &accounts.Error{Kind: accounts.Invalid, Field: field, Message: message}
}

var statuses = map[accounts.Kind]int{
	accounts.Invalid: http.StatusBadRequest, accounts.NotFound: http.StatusNotFound,
	accounts.Conflict: http.StatusConflict, accounts.Stale: http.StatusPreconditionFailed, accounts.Unavailable: http.StatusServiceUnavailable,
}

func problemOf(err error) *Problem {
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		size := fmt.Sprintf("%d KiB", large.Limit>>10)
		if large.Limit >= 1<<20 {
			size = fmt.Sprintf("%d MiB", large.Limit>>20)
		}
		return &Problem{Status: http.StatusRequestEntityTooLarge, Field: "body", Detail: "body: it is larger than " + size}
	}
	if refusal, ok := errors.AsType[*accounts.Error](err); ok {
		return &Problem{Status: statuses[refusal.Kind], Field: refusal.Field, Detail: refusal.Error(), Rows: refusal.Rows}
	}
	// The registry's only other errors are those of the reader that it was given.
	return &Problem{Status: http.StatusBadRequest, Field: "body", Detail: "body: it could not be read: " + err.Error()}
}

func writeProblem(w http.ResponseWriter, p *Problem) {
	p.Title = http.StatusText(p.Status)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}
