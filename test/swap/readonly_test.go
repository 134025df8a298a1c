package swap

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const oneCallRules = "domain: api\ndescriptors: [{key: user, rate_limit: {requests_per_unit: 1, unit: year}}]"

func TestTheSwapNeedsNoFolderThatItCanWrite(t *testing.T) {
	for name, stateMode := range map[string]os.FileMode{"a read-only root": 0o555, "another user's state folder": 0o000} {
		t.Run(name, func(t *testing.T) {
			g := newRatelimit(t, "LOG_LEVEL=info REDIS_SOCKET_TYPE=tcp REDIS_URL="+rig.StartRedis(t).Addr+patient)
			confine(t, g, stateMode)
			g.Env = append(g.Env, "RUNTIME_ROOT="+g.Dir(), "RUNTIME_SUBDIRECTORY=rules")
			expectServiceWithoutDatabase(t, g)
		})
	}
}

func TestAReplicaWithoutRedisStartsOnAReadOnlyRoot(t *testing.T) {
	g := rig.NewTollgate(t, "--rules", "rules/config")
	confine(t, g, 0o555)
	expectServiceWithoutDatabase(t, g)
	if got := g.Admin("PUT", "/domains/api/ranges/192.0.2.0/24", `{"action": "deny"}`); got.Status != 409 || !strings.Contains(got.Body, "--state-dir") {
		t.Errorf("a change got %+v", got)
	}
}

// confine gives a replica a state folder of that mode, and rules in rules/config
// below its working folder. It will not run as root, who could write anywhere.
func confine(t *testing.T, g *rig.Tollgate, stateMode os.FileMode) {
	t.Helper()
	g.DropPrivileges()
	state, config := filepath.Join(g.Dir(), "state"), filepath.Join(g.Dir(), "rules", "config")
	rig.Must(t, os.Mkdir(state, stateMode))
	rig.Must(t, os.MkdirAll(config, 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(config, "config.yaml"), []byte(oneCallRules), 0o644))
	g.Env = append(g.Env, "TOLLGATE_STATE_DIR="+state)
}

func expectServiceWithoutDatabase(t *testing.T, g *rig.Tollgate) {
	t.Helper()
	g.Start()
	g.WaitUntilReady()
	caller := rig.Dial(t, g.GRPCAddr)
	if !rig.Admitted(caller.Ask("api", "user=ann")) || rig.Admitted(caller.Ask("api", "user=ann")) {
		t.Error("want exactly one call admitted")
	}
	if log := g.Log(); !strings.Contains(log, "there is no database") || strings.Contains(log, "level=ERROR") {
		t.Errorf("want a note that there is no database, and no error:\n%s", log)
	}
}
