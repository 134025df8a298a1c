package admin

import (
	"fmt"
	"net/http"
	"slices"
)

// Role is what a caller may do. Each includes those before it.
type Role int

// The roles.
const (
	// Anyone has no valid token.
	Anyone Role = iota
	// Reader may read, but not the export or the staff tokens.
	Reader
	// Support may also change accounts, keys, usage and ranges. It may give no account more than its tier does.
	Support
	// Admin may also change tiers, rules, credit and tokens, and may import and export.
	Admin
)

var roleNames = [...]string{Anyone: "none", Reader: "read", Support: "support", Admin: "admin"}

// String returns the role's name, as the API and the commands spell it.
func (r Role) String() string { return roleNames[r] }

// roleNamed returns the role with a name. One that this build does not know may do nothing.
func roleNamed(name string) Role { return Role(max(0, slices.Index(roleNames[:], name))) }

// admit refuses a caller below a role. For any other, it returns the request with its caller in the context.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, least Role) (*http.Request, bool) {
	who, err := s.identify(r)
	switch {
	case who.role >= least:
		return r.WithContext(who.addTo(r.Context())), true
	case err != nil:
		s.fail(w, Spec{Route: r.Pattern}, err)
	case who.role == Anyone:
		writeProblem(w, Problem{Status: http.StatusUnauthorized, Detail: "send the admin token or a staff token as Authorization: Bearer TOKEN"})
	default:
		writeProblem(w, *forbidden("this", least, who.role))
	}
	return nil, false
}

// forbidden returns the refusal of something that needs a higher role than the caller's.
func forbidden(what string, needed, held Role) *Problem {
	detail := fmt.Sprintf("%s needs a token with the role %s, and yours has the role %s", what, needed, held)
	if needed == Admin && held == Reader {
		detail = what + " needs the admin token, not the read-only one"
	}
	return &Problem{Status: http.StatusForbidden, Detail: detail}
}
