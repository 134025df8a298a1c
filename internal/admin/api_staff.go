package admin

import "github.com/tollgate-rls/tollgate/internal/accounts"

// Identity is who a token's holder is.
type Identity struct {
	Actor string `json:"actor" doc:"The name under which the audit trail lists the caller's changes."`
	Role  string `json:"role" enum:"admin,support,read"`
}

// The operations on staff and their tokens.
var (
	WhoAmI = declare(Spec{
		ID: "whoAmI", Route: "GET /whoami", Role: Reader, SkipRefresh: true,
		Summary: "Read the name and the role of the caller's token",
	}, func(r request, _, _ None) (Identity, error) {
		return Identity{Actor: accounts.ActorOf(r.ctx).Name, Role: r.role.String()}, nil
	})
)
