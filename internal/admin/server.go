package admin

import (
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/billing/webhooks"
	"github.com/tollgate-rls/tollgate/internal/observe/activity"
	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
	"github.com/tollgate-rls/tollgate/internal/transfer"
)

// Replica is the process that a server runs in.
type Replica struct {
	Health   func() fleet.Health
	Activity *activity.Recorder
	Fleet    *fleet.Member
	Usages   *usages.Service
	// Ledger is nil if the replica has no database.
	Ledger *ledger.Ledger
	// UsageMover may be nil.
	UsageMover *transfer.UsageMover
	// Outbox is nil if the replica has no database.
	Outbox *webhooks.Outbox
	// Log gets the errors that a caller is not shown.
	Log *slog.Logger
}

// Server is the admin listener's handler.
type Server struct {
	tokens   Tokens
	registry *accounts.Registry
	replica  Replica
	mux      *http.ServeMux
	// api adds the operations' routes to mux.
	api huma.API
}

// NewServer returns a server with a route for each of the API's operations.
func NewServer(registry *accounts.Registry, replica Replica, tokens Tokens) *Server {
	s := &Server{tokens: tokens, registry: registry, replica: replica, mux: http.NewServeMux()}
	s.api = humago.NewWithPrefix(s.mux, Prefix, newHumaConfig())
	for _, d := range declarations {
		d.register(s)
	}
	return s
}

// Handle adds a route for callers with at least a role.
func (s *Server) Handle(pattern string, least Role, handler http.Handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r, admitted := s.admit(w, r, least); admitted {
			handler.ServeHTTP(w, r)
		}
	})
}

// HandleProfiles adds Go's profiler. The command line is left out, since it may hold secrets.
func (s *Server) HandleProfiles() {
	for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		s.Handle("GET /debug/pprof/"+path, Admin, handler)
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if _, pattern := s.mux.Handler(r); pattern != "" {
		s.mux.ServeHTTP(w, r)
	} else if _, admitted := s.admit(w, r, Reader); admitted {
		s.noRoute(w, r)
	}
}

// noRoute answers 404 or 405 as the mux would, but with a problem for a body.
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
		writeProblem(w, Problem{Status: http.StatusNotFound, Detail: "there is no such path; " + Prefix + "/openapi.yaml lists them"})
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, Problem{Status: http.StatusMethodNotAllowed, Detail: "this path takes " + strings.Join(allowed, ", ")})
}
