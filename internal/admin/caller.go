package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"strings"

	"github.com/tollgate-rls/tollgate/internal/accounts/audit"
)

// commandAgent is the User-Agent of a [Client], which is what the commands call with.
const commandAgent = "tollgate-command"

// Tokens are the two bearer tokens in the settings. One that is "" admits nobody.
type Tokens struct{ Admin, Read string }

// caller is who sent a request. The zero caller has no valid token.
type caller struct {
	role  Role
	actor audit.Actor
}

type roleKey struct{}

// addTo returns a context that has the caller's role, and whose changes are put down to the caller.
func (c caller) addTo(ctx context.Context) context.Context {
	return context.WithValue(audit.WithActor(ctx, c.actor), roleKey{}, c.role)
}

// roleOf returns the role that [caller.addTo] put in a context.
func roleOf(ctx context.Context) Role {
	role, _ := ctx.Value(roleKey{}).(Role)
	return role
}

// identify returns who sent a request. It fails for a staff token until the replica has loaded them.
func (s *Server) identify(r *http.Request) (caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller{}, nil
	}
	token = strings.TrimSpace(token)
	who := caller{actor: audit.Actor{Channel: channelOf(r), Address: peerAddress(r)}}
	who.actor.Name, who.role = s.tokens.holder(token)
	if who.role != Anyone {
		return who, nil
	}
	staff, err := s.registry.Tokens.Authenticate(token)
	who.actor.Name, who.actor.Token, who.role = staff.Name, staff.Digest, roleNamed(staff.Role)
	return who, err
}

// holder returns the actor's name and the role of a token. It takes the same time for any guess.
func (t Tokens) holder(token string) (name string, role Role) {
	isAdmin, isReader := tokenMatches(token, t.Admin), tokenMatches(token, t.Read)
	switch {
	case isAdmin:
		return audit.AdminTokenActor, Admin
	case isReader:
		return audit.ReadTokenActor, Reader
	}
	return "", Anyone
}

// tokenMatches compares hashes, so that the time taken does not tell the known token's length.
func tokenMatches(given, known string) bool {
	givenSum, knownSum := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(known))
	return subtle.ConstantTimeCompare(givenSum[:], knownSum[:]) == 1 && known != ""
}

// channelOf tells what made a request. A browser sends Origin with every change,
// and since the API allows no other origin, the page can only be the dashboard.
func channelOf(r *http.Request) audit.Channel {
	switch {
	case r.UserAgent() == commandAgent:
		return audit.ByCommand
	case r.Header.Get("Origin") != "":
		return audit.ByDashboard
	}
	return audit.ByAPI
}

// peerAddress returns the IP address at the other end of a request's connection.
// It reads no header, because a client can put anything there.
func peerAddress(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return ""
	}
	return peer.Addr().Unmap().String()
}
