package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Role is what a caller may do. Each includes those before it.
type Role int

// The roles.
const (
	// Anyone has no valid token.
	Anyone Role = iota
	// Reader has the read-only token.
	Reader
	// Admin has the admin token.
	Admin
)

// Tokens are the bearer tokens. One that is "" admits nobody.
type Tokens struct{ Admin, Read string }

// Role returns what a token may do. It takes the same time for any guess.
func (t Tokens) Role(token string) Role {
	isAdmin, isReader := tokenMatches(token, t.Admin), tokenMatches(token, t.Read)
	switch {
	case isAdmin:
		return Admin
	case isReader:
		return Reader
	}
	return Anyone
}

// tokenMatches compares hashes, so that the time taken does not tell the known token's length.
func tokenMatches(given, known string) bool {
	givenSum, knownSum := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(known))
	return subtle.ConstantTimeCompare(givenSum[:], knownSum[:]) == 1 && known != ""
}

func (s *Server) roleOf(r *http.Request) Role {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Anyone
	}
	return s.tokens.Role(strings.TrimSpace(token))
}

// requireRole returns a handler that refuses callers below a role.
func (s *Server) requireRole(least Role, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch role := s.roleOf(r); {
		case role >= least:
			handler.ServeHTTP(w, r)
		case role == Anyone:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tollgate"`)
			writeProblem(w, Problem{Status: http.StatusUnauthorized, Detail: "send the admin token as Authorization: Bearer TOKEN"})
		default:
			writeProblem(w, Problem{Status: http.StatusForbidden, Detail: "this needs the admin token, not the read-only one"})
		}
	})
}
