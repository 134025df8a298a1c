package cli

import (
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// serveAdminAPI starts an admin API over some rules, and points the commands at it.
func serveAdminAPI(t *testing.T, text string) {
	rules, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(text)})
	rig.Must(t, err)
	db, err := database.Open(database.Options{URL: "sqlite:" + filepath.Join(t.TempDir(), "tollgate.db")})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Migrate(t.Context())
	rig.Must(t, err)
	log := slog.New(slog.DiscardHandler)
	registry := accounts.New(accounts.Options{Database: db, Rules: func() *descriptors.Rules { return rules }, Log: log})
	rig.Must(t, registry.Live.Sync(t.Context()))
	registry.Live.Serve()
	server := httptest.NewServer(admin.NewServer(registry, admin.Replica{Log: log}, admin.Tokens{Admin: "the-admin-token"}))
	t.Cleanup(server.Close)
	t.Setenv("TOLLGATE_ADMIN_ADDR", server.URL)
	t.Setenv("TOLLGATE_ADMIN_TOKEN", "the-admin-token")
}

func TestStaffOverrideALimitUnderTheirOwnName(t *testing.T) {
	serveAdminAPI(t, "domain: api\ndescriptors: [{key: route, rate_limit: {name: exports, capacity: 50, refill_rate: 5}}]")
	// expect runs a command, and returns its output or its error with single spaces.
	expect := func(line, want string) string {
		t.Helper()
		var output, notes strings.Builder
		cmd := NewCommand()
		cmd.SetArgs(strings.Fields(line))
		cmd.SetOut(&output)
		cmd.SetErr(&notes)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			output.WriteString(err.Error())
		}
		got := strings.Join(strings.Fields(output.String()), " ")
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
		return got
	}

	lee := expect("tokens create lee --role admin", accounts.TokenPrefix)
	t.Setenv("TOLLGATE_ADMIN_TOKEN", lee)
	expect("tokens whoami", "lee admin")
	expect("limits override exports capacity=5,refill_rate=2 --expires 2h --note outage", "exports route token bucket of 5, refilled at 2/s")
	expect("limits override exports 5 --expires 2h", "give each key to change once")
	expect("limits override exports capacity=5 --expires never", "an override needs an end")
	expect("limits list --overridden", "outage")
	expect("explain --live route=a", "; the rules have token bucket of 50")
	expect("limits revert exports", "token bucket of 50, refilled at 5/s - -")
	expect("accounts audit exports --kind limit", "limit.revert api exports lee command 127.0.0.1")
	expect("tokens list", "lee admin active")
	expect("tokens revoke "+lee, "it is a token or a key")
	expect("tokens revoke lee", "lee admin revoked")
	expect("tokens list", "the admin token was refused")
}
