// Package admin is the HTTP API that changes a running Tollgate, and its client.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts"
)

// Role is what a caller may do. Each includes those before it.
type Role int

// The roles.
const (
	Anyone Role = iota
	Reader
	Admin
)

// Tokens are the bearer tokens. One that is "" admits nobody.
type Tokens struct{ Admin, Read string }

// Role returns what a token may do. It takes the same time for any guess.
func (t Tokens) Role(token string) Role {
	given := sha256.Sum256([]byte(token))
	is := func(known string) bool {
		sum := sha256.Sum256([]byte(known))
		return subtle.ConstantTimeCompare(given[:], sum[:]) == 1 && known != ""
	}
	switch admin, reader := is(t.Admin), is(t.Read); {
	case admin:
		return Admin
	case reader:
		return Reader
	}
	return Anyone
}

// Server is the admin listener's handler.
type Server struct {
	tokens   Tokens
	registry *accounts.Registry
	mux      *http.ServeMux
	patterns []string
}

// NewServer returns a server with the API's routes.
func NewServer(registry *accounts.Registry, replica Replica, tokens Tokens) *Server {
	s := &Server{tokens: tokens, registry: registry, mux: http.NewServeMux()}
	s.addRoutes()
	s.addReplicaRoutes(replica)
	return s
}

// Handle adds a route for callers with at least a role.
func (s *Server) Handle(pattern string, least Role, handler http.Handler) {
	s.patterns = append(s.patterns, pattern)
	s.mux.Handle(pattern, s.require(least, handler))
}

func (s *Server) roleOf(r *http.Request) Role {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.tokens.Role(strings.TrimSpace(token))
	}
	return Anyone
}

func (s *Server) require(least Role, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch role := s.roleOf(r); {
		case role >= least:
			handler.ServeHTTP(w, r)
		case role == Anyone:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tollgate"`)
			writeProblem(w, &Problem{Status: http.StatusUnauthorized, Detail: "send the admin token as Authorization: Bearer TOKEN"})
		default:
			writeProblem(w, &Problem{Status: http.StatusForbidden, Detail: "this needs the admin token, not the read-only one"})
		}
	})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if _, pattern := s.mux.Handler(r); pattern == "" {
		s.require(Reader, http.HandlerFunc(s.noRoute)).ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// noRoute answers as the mux would, but with a problem for a body.
func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		other := *r
		other.Method = method
		if _, pattern := s.mux.Handler(&other); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, &Problem{Status: http.StatusNotFound, Detail: "there is no such path; " + Prefix + "/openapi.yaml lists them"})
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, &Problem{Status: http.StatusMethodNotAllowed, Detail: "this path takes " + strings.Join(allowed, ", ")})
}
