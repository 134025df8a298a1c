package admin

import (
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/tollgate-rls/tollgate/internal/activity"
)

// Replica is the process that a server speaks for.
type Replica struct {
	Status   func() Status
	Activity *activity.Recorder
}

// Status is how one replica is doing.
type Status struct {
	// Replica is its host name.
	Replica    string         `json:"replica"`
	StartedAt  time.Time      `json:"started_at"`
	ShadowMode bool           `json:"shadow_mode"`
	Store      StoreStatus    `json:"store"`
	Database   DatabaseStatus `json:"database"`
	Rules      RulesStatus    `json:"rules"`
	// AccountsCurrent is set while the accounts are loaded and their changes arrive.
	AccountsCurrent bool `json:"accounts_current"`
	// MayWrite is about the caller, and is filled in by the server.
	MayWrite bool `json:"may_write"`
}

// StoreStatus is how the store of usage is doing.
type StoreStatus struct {
	// Kind is memory or redis.
	Kind    string `json:"kind"`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
	// OnFailure is how calls are decided without Redis.
	OnFailure string `json:"on_failure"`
	// Replicas is how many were last seen to share the store.
	Replicas int `json:"replicas"`
}

// DatabaseStatus is how the database of the accounts is doing.
type DatabaseStatus struct {
	// Kind is sqlite, postgres or none.
	Kind    string `json:"kind"`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
}

// RulesStatus is which rules are in force.
type RulesStatus struct {
	Version  string    `json:"version"`
	LoadedAt time.Time `json:"loaded_at,omitzero"`
	// Error is why the latest rules were refused, if they were.
	Error string `json:"error,omitempty"`
}

const defaultSpan = 5 * time.Minute

func (s *Server) addReplicaRoutes(replica Replica) {
	// Unlike the registry's routes, these wait for no store: they matter most when it is down.
	s.Handle("GET "+Prefix+"/status", Reader, JSON(func(r *http.Request) (Status, error) {
		status := replica.Status()
		status.MayWrite = s.roleOf(r) == Admin
		return status, nil
	}))
	s.Handle("GET "+Prefix+"/activity", Reader, JSON(func(r *http.Request) (activity.Report, error) {
		span, err := Span(r)
		if err != nil {
			return activity.Report{}, err
		}
		return replica.Activity.Report(span), nil
	}, "seconds"))
}

// Span reads the parameter that says how far back to look.
func Span(r *http.Request) (time.Duration, error) {
	seconds, err := Number(r, "seconds", int(defaultSpan.Seconds()), 10, int(activity.Memory.Seconds()))
	return time.Duration(seconds) * time.Second, err
}

// HandleProfiles adds Go's profiler. The command line is left out, since it may hold secrets.
func (s *Server) HandleProfiles() {
	for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		s.Handle("GET /debug/pprof/"+path, Admin, handler)
	}
}
