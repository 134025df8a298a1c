package admin

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestANameThatHasAGeneratedSecretInItIsRefused(t *testing.T) {
	a := newAPI(t)
	a.play(step{"PUT ~/accounts/acme", `{"tier": "pro"}`, 200, `"acme"`})
	_, answer := a.call(testTokens.Admin, "POST ~/accounts/acme/keys", `{}`)
	var issued struct{ Key string }
	rig.Must(t, json.Unmarshal([]byte(answer), &issued))

	for _, name := range []string{"replaces " + issued.Key, "Bearer " + NewToken()} {
		a.play(
			step{"POST ~/accounts/acme/keys", `{"name": "` + name + `"}`, 400, "name: it has a key or a token in it"},
			step{"POST /tokens", `{"name": "` + name + `", "role": "read"}`, 400, "name: it is a token or a key"},
		)
	}
}

// onRead is an empty reader that calls a function when it is read.
type onRead func()

func (f onRead) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

// expectRefusedOnceRevoked posts a file with a staff token that is revoked as the upload begins.
func (a *api) expectRefusedOnceRevoked(path, file string) {
	a.t.Helper()
	dana, err := a.server.registry.Tokens.Create(a.t.Context(), accounts.NewToken{Name: "dana", Role: "admin"})
	rig.Must(a.t, err)
	revoke := onRead(func() { a.play(step{"DELETE /tokens/dana", "", 200, `"revoked"`}) })
	request := httptest.NewRequest(http.MethodPost, Prefix+path, io.MultiReader(revoke, strings.NewReader(file)))
	request.Header.Set("Authorization", "Bearer "+dana.Secret)
	reply := httptest.NewRecorder()
	a.server.ServeHTTP(reply, request)
	if reply.Code != http.StatusUnauthorized {
		a.t.Errorf("%s got %d %s", path, reply.Code, reply.Body)
	}
}

func TestATokenThatIsRevokedDuringARestoreAddsNothingToTheLedger(t *testing.T) {
	from := newAPI(t)
	source := from.server.replica.Ledger
	source.Record(engine.Use{Time: time.Now(), Domain: "api", Account: "listed", Scope: "default", Tier: "free", Requests: 1, Cost: 3})
	rig.Must(t, source.Flush(t.Context()))
	rig.Must(t, source.RollUp(t.Context()))
	_, backup := from.call(testTokens.Admin, "GET /export", "")

	to := newAPI(t)
	to.expectRefusedOnceRevoked("/restore", backup)
	to.play(
		step{"GET ~/ledger?by=period", "", 200, `"rows":[]}`},
		step{"POST /restore", backup, 200, `"ledger_rows"`},
		step{"GET ~/ledger?by=period", "", 200, `"cost":3`},
	)
}

func TestATokenThatIsRevokedDuringAnImportIsRefusedEvenIfNoAccountChanges(t *testing.T) {
	a := newAPI(t)
	a.play(step{"PUT ~/accounts/acme", `{"tier": "pro"}`, 200, `"acme"`})
	a.expectRefusedOnceRevoked("/domains/api/import", "account,tier\nacme,pro\n")
}
