package admin

import (
	_ "embed"
	"io"
	"time"

	"github.com/tollgate-rls/tollgate/internal/activity"
)

// Status is how one replica is doing.
type Status struct {
	Replica         string         `json:"replica" doc:"Its host name."`
	StartedAt       time.Time      `json:"started_at"`
	ShadowMode      bool           `json:"shadow_mode"`
	Store           StoreStatus    `json:"store"`
	Database        DatabaseStatus `json:"database"`
	Rules           RulesStatus    `json:"rules"`
	AccountsCurrent bool           `json:"accounts_current" doc:"Whether the accounts are loaded and their changes arrive."`
	MayWrite        bool           `json:"may_write" doc:"Whether the caller's role may change anything. GET /whoami has the role."`
}

// StoreStatus is how the store of usage is doing.
type StoreStatus struct {
	Kind      string `json:"kind" enum:"memory,redis"`
	Healthy   bool   `json:"healthy"`
	Error     string `json:"error,omitempty"`
	OnFailure string `json:"on_failure" enum:"local,allow,deny" doc:"How requests are decided without Redis."`
	Replicas  int    `json:"replicas" doc:"How many were last seen to share the store."`
}

// DatabaseStatus is how the database of the accounts is doing.
type DatabaseStatus struct {
	Kind    string `json:"kind" enum:"sqlite,postgres,none" doc:"With none, the only accounts are those in the rules."`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
}

// RulesStatus is which rules are in force.
type RulesStatus struct {
	Version  string    `json:"version"`
	LoadedAt time.Time `json:"loaded_at,omitzero"`
	Error    string    `json:"error,omitempty" doc:"Why the latest rules were refused, if they were."`
}

// SpanQuery asks for the recent past.
type SpanQuery struct {
	Seconds int `query:"seconds" minimum:"10" maximum:"3600" default:"300" doc:"How far back to look."`
}

// Span returns the seconds as a duration.
func (q SpanQuery) Span() time.Duration { return time.Duration(q.Seconds) * time.Second }

//go:embed openapi.yaml
var openAPI []byte

// The operations on the replica that answers.
var (
	GetStatus = declare(Spec{
		ID: "getStatus", Route: "GET /status", Role: Reader, SkipRefresh: true,
		Summary: "Read how the answering replica, its store, its database and its rules are doing",
	}, func(r request, _, _ None) (Status, error) {
		status := r.replica.Status()
		status.MayWrite = r.role > Reader
		return status, nil
	})

	GetActivity = declare(Spec{
		ID: "getActivity", Route: "GET /activity", Role: Reader, SkipRefresh: true,
		Summary: "Read what the answering replica allowed and refused lately",
	}, func(r request, p SpanQuery, _ None) (activity.Report, error) {
		return r.replica.Activity.Report(p.Span()), nil
	})

	GetOpenAPI = declare(Spec{
		ID: "getOpenAPI", Route: "GET /openapi.yaml", Role: Reader, SkipRefresh: true, MediaType: "application/yaml",
		Summary: "Read this file",
	}, func(request, None, None) (Download, error) {
		return func(to io.Writer) error {
			_, err := to.Write(openAPI)
			return err
		}, nil
	})
)
