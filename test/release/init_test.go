// Package release tests what a user installs, away from the checkout. The tests
// of the archive and the .deb need the tag release, and run by make test-release.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// run runs a command that must succeed, and returns its output.
func run(t *testing.T, env []string, path string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// newReplica prepares a binary with nothing set but free ports.
func newReplica(t *testing.T, binary string, args ...string) *rig.Tollgate {
	g := &rig.Tollgate{GRPCAddr: rig.FreeAddr(t), HTTPAddr: rig.FreeAddr(t)}
	g.Process = rig.NewProcess(t, binary, rig.Accepts(g.HTTPAddr), args...)
	g.Env = []string{
		"TOLLGATE_GRPC_ADDR=" + g.GRPCAddr, "TOLLGATE_HTTP_ADDR=" + g.HTTPAddr, "TOLLGATE_ADMIN_ADDR=" + rig.FreeAddr(t),
		"XDG_STATE_HOME=" + t.TempDir(),
	}
	return g
}

// followInit runs tollgate init in an empty folder, and does what that and the rules' comments say.
func followInit(t *testing.T, binary string) {
	g := newReplica(t, binary)
	run(t, nil, binary, "init", g.Dir())
	run(t, nil, binary, "check", "--strict", filepath.Join(g.Dir(), "config", "rules"))
	g.Start()
	g.WaitUntilReady()
	written := func(name string) string { return rig.Read(t, filepath.Join(g.Dir(), "envoy", name)) }
	backend := rig.StartEnvoy(t, written("demo-backend.yaml"), nil)
	envoy := rig.StartEnvoy(t, written("envoy.yaml"), map[string]string{"127.0.0.1:8081": g.GRPCAddr, "127.0.0.1:8000": backend.Addr})

	admitted := 0
	var refusal rig.Response
	rig.Eventually(t, "a caller with no key gets a 429", func() bool {
		refusal = envoy.Get("/")
		if refusal.Status == 200 {
			admitted++
		}
		return refusal.Status == 429
	})
	if admitted < 10 || !strings.Contains(refusal.Body, `"limit":"anonymous"`) {
		t.Errorf("%d calls were admitted, and then came %+v", admitted, refusal)
	}
	if got := envoy.Get("/", "x-api-key", "demo-pro").Status; got != 401 {
		t.Errorf("the demo's public key gets %d", got)
	}
	run(t, g.Env, binary, "accounts", "set", "acme", "--tier", "free")
	key := run(t, g.Env, binary, "keys", "create", "acme")
	if got := envoy.Get("/", "x-api-key", key); got.Status != 200 || !strings.Contains(got.Body, `"account":"acme"`) {
		t.Errorf("a new key gets %+v", got)
	}
}

func TestEnvoyLimitsWithWhatInitWrites(t *testing.T) {
	t.Parallel()
	followInit(t, rig.Binary(t))
}
