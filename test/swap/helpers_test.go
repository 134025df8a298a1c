// Package swap tests Tollgate in the place of envoyproxy/ratelimit: started as
// /bin/ratelimit, with no arguments and with that service's variables.
package swap

import (
	"crypto/tls"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// patient keeps a busy test machine from looking like an outage.
const patient = " TOLLGATE_STORE_TIMEOUT=30s"

// newRatelimit prepares the image's /bin/ratelimit, on free loopback ports and with a state folder of its own.
func newRatelimit(t *testing.T, variables string) *rig.Tollgate {
	path, env := rig.ImageCommand(t, "/bin/ratelimit")
	g := &rig.Tollgate{GRPCAddr: rig.FreeAddr(t), HTTPAddr: rig.FreeAddr(t)}
	g.Process = rig.NewProcess(t, path, rig.Accepts(g.HTTPAddr))
	loopback := []string{"HOST=127.0.0.1", "GRPC_HOST=127.0.0.1", "PORT=" + rig.Port(g.HTTPAddr), "GRPC_PORT=" + rig.Port(g.GRPCAddr)}
	loopback = append(loopback, "DEBUG_HOST=127.0.0.1", "DEBUG_PORT="+rig.Port(rig.FreeAddr(t)))
	g.StateDir = t.TempDir()
	env = append(env, "TOLLGATE_DEFAULT_STATE_DIR="+g.StateDir)
	g.Env = slices.Concat(env, strings.Fields(variables), loopback)
	return g
}

func startRatelimit(t *testing.T, variables string) *rig.Tollgate {
	g := newRatelimit(t, variables)
	g.Start()
	return g
}

// debugGet fetches a path from a replica's debug port.
func debugGet(t *testing.T, g *rig.Tollgate, path string) rig.Response {
	const variable = "DEBUG_PORT="
	at := slices.IndexFunc(g.Env, func(pair string) bool { return strings.HasPrefix(pair, variable) })
	return rig.Fetch(t, "GET", "http://127.0.0.1:"+strings.TrimPrefix(g.Env[at], variable)+path, "")
}

// expectNoStart runs a replica that must end by itself, saying want.
func expectNoStart(t *testing.T, variables, want string) {
	t.Helper()
	path, _ := rig.ImageCommand(t, "/bin/ratelimit")
	cmd := exec.CommandContext(t.Context(), path)
	cmd.Env = append(os.Environ(), newRatelimit(t, variables).Env...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) || strings.Contains(string(output), "hunter2") {
		t.Errorf("%s ended with %v, want 1 and %q:\n%s", variables, cmd.ProcessState, want, output)
	}
}

// mountRules returns the RUNTIME variables for a ConfigMap of rules.
func mountRules(t *testing.T, rules string) string {
	root := t.TempDir()
	rig.MountVolume(t, root+"/ratelimit/config", map[string]string{"config.yaml": rules})
	return " RUNTIME_ROOT=" + root + " RUNTIME_SUBDIRECTORY=ratelimit RUNTIME_WATCH_ROOT=false RUNTIME_IGNOREDOTFILES=true "
}

func overTLS(config *tls.Config) grpc.DialOption {
	return grpc.WithTransportCredentials(credentials.NewTLS(config))
}
