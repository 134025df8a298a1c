package admin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// staffToken returns a new staff token.
func (a *api) staffToken(name, role string) string {
	a.t.Helper()
	_, answer := a.call(testTokens.Admin, "POST /tokens", `{"name": "`+name+`", "role": "`+role+`"}`)
	var issued accounts.IssuedToken
	rig.Must(a.t, json.Unmarshal([]byte(answer), &issued))
	return issued.Secret
}

func TestAnAuditEntryHasItsActorChannelAndAddress(t *testing.T) {
	a := newAPI(t)
	dana := a.staffToken("dana", "support")
	fromBrowser := http.Header{"Authorization": {"Bearer " + dana}, "Origin": {"null"}, "X-Forwarded-For": {"203.0.113.9"}}
	a.send(fromBrowser, "PUT ~/accounts/acme", `{"tier": "pro"}`)
	a.play(step{"GET /audit?actor=dana&kind=account", "", 200, `"actor":"dana","channel":"dashboard","address":"192.0.2.1"`})

	server := httptest.NewServer(a.server)
	defer server.Close()
	path := AccountIfMatch{AccountPath: AccountPath{DomainPath: DomainPath{Domain: "api"}, Account: "acme"}}
	_, err := DeleteAccount.Call(t.Context(), Client{URL: server.URL, Token: dana}, path, None{})
	rig.Must(t, err)
	a.play(step{"GET /audit?search=dana&limit=1", "", 200, `"actor":"dana","channel":"command","address":"127.0.0.1"`})
}

func TestSupportCannotLiftTheRulesWithAWideRange(t *testing.T) {
	a := newAPI(t)
	support := a.staffToken("dana", "support")
	for cidr, want := range map[string]int{"0.0.0.0/0": 403, "::ffff:0:0/96": 403, "2000::/3": 403, "10.0.0.0/8": 200, "2001:db8::/32": 200} {
		if status, answer := a.call(support, "PUT ~/ranges/"+cidr, `{"action": "allow"}`); status != want {
			t.Errorf("allowing %s: %d %s", cidr, status, answer)
		}
	}
}

func TestBadTokensAndOverridesOfLimitsAreRefused(t *testing.T) {
	const override, until = "PUT ~/limits/exports/override", `, "expires_at": "2999-01-01"}`
	a := newAPI(t)
	secret := a.staffToken("dana", "read")
	a.play(
		step{"POST /tokens", `{"name": "Dana", "role": "admin"}`, 409, "name: an active token has it"},
		step{"POST /tokens", `{"name": "Admin-Token", "role": "read"}`, 400, `"field":"name"`},
		step{"POST /tokens", `{"name": "` + secret + `", "role": "read"}`, 400, "name: it is a token or a key"},
		step{"POST /tokens", `{"name": "lee"}`, 400, "role: it must be admin, support or read"},
		step{"DELETE /tokens/hush", "", 404, `"field":"name"`},
		step{override, `{"limit": {"capacity": 5}}`, 400, "expires_at: an override needs an end"},
		step{override, `{"limit": {"capacity": 5}, "expires_at": "2001-01-01"}`, 400, "expires_at: it has passed"},
		step{override, `{"limit": {}` + until, 400, "limit: give the keys to change"},
		step{override, `{"limit": {"capacity": 1}` + until, 400, "limit: it is the same as in the rules"},
		step{override, `{"limit": {"capacity": 2, "refil_rate": 1}` + until, 400, `did you mean \"refill_rate\"?`},
		step{override, `{"limit": {"requests_per_unit": 5}` + until, 400, "requests_per_unit needs a unit"},
		step{override, `{"limit": {"capacity": 2, "replaces": ["other"]}` + until, 400, "stay as in the rules"},
		step{"PUT ~/limits/daily/override", `{"limit": {"capacity": 5}` + until, 404, "override the tier instead"},
		step{"GET ~/limits/export", "", 404, `did you mean \"exports\"?`},
	)

	tag := a.send(http.Header{"Authorization": {"Bearer " + secret}}, "GET ~/limits/exports", "").Header().Get("ETag")
	ifUnchanged := http.Header{"Authorization": {"Bearer " + testTokens.Admin}, "If-Match": {tag}}
	first := a.send(ifUnchanged, override, `{"limit": {"capacity": 5, "refill_rate": 1}`+until)
	stale := a.send(ifUnchanged, "DELETE ~/limits/exports/override", "")
	if !strings.Contains(first.Body.String(), `"figures":["size"]`) || stale.Code != http.StatusPreconditionFailed {
		t.Errorf("the first change got %s, and the stale one %d", first.Body, stale.Code)
	}
}
