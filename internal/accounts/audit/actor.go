package audit

import (
	"context"
	"crypto/sha256"
)

// Actor is who makes a change, and from where. An audit entry from format 1 has none.
type Actor struct {
	Name    string  `json:"actor,omitempty" doc:"The name of the staff token, admin-token for the one in the settings, or system."`
	Channel Channel `json:"channel,omitempty" enum:"dashboard,command,api,system" doc:"What the call looked like. Unlike the actor and the address, a client can choose it."`
	Address string  `json:"address,omitempty" doc:"The IP address that the connection came from. Behind a proxy it is the proxy's."`
	// Token is the hash of the actor's staff token, or zero. It is not recorded.
	Token [sha256.Size]byte `json:"-"`
}

// Channel is the way by which a change came.
type Channel string

// The channels.
const (
	ByDashboard Channel = "dashboard"
	ByCommand   Channel = "command"
	ByAPI       Channel = "api"
	BySystem    Channel = "system"
)

// The names of the actors that are not staff tokens.
const (
	// AdminTokenActor and ReadTokenActor hold the two tokens in the settings.
	AdminTokenActor = "admin-token"
	ReadTokenActor  = "admin-read-token"
	// SystemActor is Tollgate itself.
	SystemActor = "system"
)

type actorKey struct{}

// WithActor returns a context whose changes the audit trail puts down to an actor.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the actor of a context. Without one it is Tollgate itself.
func ActorOf(ctx context.Context) Actor {
	if actor, ok := ctx.Value(actorKey{}).(Actor); ok {
		return actor
	}
	return Actor{Name: SystemActor, Channel: BySystem}
}
