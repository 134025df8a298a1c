package admin

import (
	_ "embed"
	"io"

	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
)

// Status is how one replica is doing.
type Status struct {
	fleet.Health
	MayWrite bool `json:"may_write" doc:"Whether the caller's role may change anything. GET /whoami has the role."`
}

//go:embed openapi.yaml
var openAPI []byte

// The operations on the replica that answers.
var (
	GetStatus = declare(Spec{
		ID: "getStatus", Route: "GET /status", Role: Reader, SkipRefresh: true,
		Summary: "Read how the answering replica, its store, its database and its rules are doing",
	}, func(r request, _, _ None) (Status, error) {
		status := Status{Health: r.replica.Health()}
		status.MayWrite = r.role > Reader
		return status, nil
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
