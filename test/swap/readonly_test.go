package swap

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestTheSwapNeedsNoFolderThatItCanWrite(t *testing.T) {
	for name, c := range map[string]struct {
		stateMode os.FileMode
		withRedis bool
	}{
		"a read-only root":            {0o555, true},
		"a read-only root, in memory": {0o555, false},
		"another user's state folder": {0o000, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRatelimit(t, patient)
			// Root could write anywhere.
			g.DropPrivileges()
			state, config := filepath.Join(g.Dir(), "state"), filepath.Join(g.Dir(), "ratelimit", "config")
			rig.Must(t, os.Mkdir(state, c.stateMode))
			rig.Must(t, os.MkdirAll(config, 0o755))
			rules := "domain: api\ndescriptors: [{key: user, rate_limit: {requests_per_unit: 1, unit: year}}]"
			rig.Must(t, os.WriteFile(filepath.Join(config, "config.yaml"), []byte(rules), 0o644))
			g.Env = append(g.Env, "TOLLGATE_DEFAULT_STATE_DIR="+state, "RUNTIME_ROOT="+g.Dir(), "RUNTIME_SUBDIRECTORY=ratelimit")
			if c.withRedis {
				g.Env = append(g.Env, "REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+rig.StartRedis(t).Addr)
			}
			g.Start()
			g.WaitUntilReady()

			caller := rig.Dial(t, g.GRPCAddr)
			if !rig.Admitted(caller.Ask("api", "user=ann")) || rig.Admitted(caller.Ask("api", "user=ann")) {
				t.Error("want exactly one call admitted")
			}
			if log := g.Log(); !strings.Contains(log, "there is no database") || strings.Contains(log, "ERROR") {
				t.Errorf("want a note that there is no database, and no error:\n%s", log)
			}
		})
	}
}
