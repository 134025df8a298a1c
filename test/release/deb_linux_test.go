//go:build release

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestTheDebianPackage(t *testing.T) {
	root := t.TempDir()
	run(t, nil, "dpkg-deb", "--raw-extract", released(t, "*_"+platform+".deb"), root)
	binary := filepath.Join(root, "usr", "bin", "tollgate")
	expectVersion(t, binary)
	t.Run("init", func(t *testing.T) { followInit(t, binary) })

	t.Run("an upgrade keeps what a user edits", func(t *testing.T) {
		kept := rig.Read(t, filepath.Join(root, "DEBIAN", "conffiles"))
		for _, name := range []string{"settings.yaml", "secrets.env", "rules/api.yaml"} {
			if !strings.Contains(kept, "/etc/tollgate/"+name+"\n") {
				t.Errorf("%s is not among the conffiles:\n%s", name, kept)
			}
		}
	})

	t.Run("only root can read the secrets", func(t *testing.T) {
		info, err := os.Stat(filepath.Join(root, "etc", "tollgate", "secrets.env"))
		rig.Must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("their mode is %v", info.Mode())
		}
	})

	t.Run("the unit's command limits, and keeps its state in the unit's folder", func(t *testing.T) {
		unit := rig.Read(t, filepath.Join(root, "usr", "lib", "systemd", "system", "tollgate.service"))
		if !strings.Contains(unit, "\nUser=tollgate\n") || !strings.Contains(unit, "\nStateDirectory=tollgate\n") {
			t.Errorf("the unit is:\n%s", unit)
		}
		belowRoot := strings.NewReplacer("/usr/", root+"/usr/", "/etc/", root+"/etc/", "/var/", root+"/var/")
		settings := filepath.Join(root, "etc", "tollgate", "settings.yaml")
		rig.Must(t, os.WriteFile(settings, []byte(belowRoot.Replace(rig.Read(t, settings))), 0o600))
		command := strings.Fields(belowRoot.Replace(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]))
		g := newReplica(t, command[0], command[1:]...)
		g.Start()
		g.WaitUntilReady()
		caller := rig.Dial(t, g.GRPCAddr)
		rig.Eventually(t, "a call is refused", func() bool { return !rig.Admitted(caller.Ask("api", "caller=anonymous,remote_address=192.0.2.1")) })
		state := filepath.Join(root, "var", "lib", "tollgate")
		run(t, g.Env, binary, "accounts", "set", "acme", "--tier", "free", "--state-dir", state)
		only(t, state, "tollgate.db")
	})
}
