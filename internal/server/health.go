package server

import (
	"os"
	"time"

	"github.com/tollgate-rls/tollgate/internal/observe/fleet"
	"github.com/tollgate-rls/tollgate/internal/platform/version"
	"github.com/tollgate-rls/tollgate/internal/rules/active"
)

// replicaHealth returns the function by which the admin API and the other replicas learn how this one is doing.
func replicaHealth(given Settings, startedAt time.Time, store *usageStore, inForce *active.Holder, live *runningAccounts) func() fleet.Health {
	host, _ := os.Hostname() // it is only a caption
	return func() fleet.Health {
		loading := inForce.Status()
		return fleet.Health{
			Replica:         host,
			Address:         given.Listeners.GRPCAddr,
			Version:         version.Version(),
			StartedAt:       startedAt.UTC(),
			ShadowMode:      given.Shadow,
			Store:           store.status(),
			Database:        live.databaseStatus(),
			Rules:           fleet.RulesStatus{Version: inForce.Rules().Version, LoadedAt: loading.LoadedAt.UTC(), Error: errorText(loading.Err)},
			AccountsCurrent: live.registry.Live.Following(),
		}
	}
}

// errorText returns an error's message, or "" for nil.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
