package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsnotify/fsnotify"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// startImage starts a replica with the image's variables, and with volume in the place of the image's own.
func startImage(t *testing.T, volume string, env ...string) *rig.Tollgate {
	const imageVolume = "/var/lib/tollgate"
	if !strings.Contains(rig.Read(t, rig.Root("Dockerfile")), "\nVOLUME "+imageVolume+"\n") {
		t.Fatalf("the image has no volume at %s", imageVolume)
	}
	replica := rig.NewTollgate(t)
	replica.Env = slices.DeleteFunc(replica.Env, func(variable string) bool { return strings.HasPrefix(variable, "TOLLGATE_STATE_DIR=") })
	_, imageEnv := rig.ImageCommand(t, "/bin/tollgate")
	for _, variable := range slices.Concat(imageEnv, env) {
		replica.Env = append(replica.Env, strings.Replace(variable, imageVolume, volume, 1))
	}
	replica.Start()
	replica.WaitUntilReady()
	return replica
}

// Under a read-only root there is no folder for temporary files, which SQLite would make for a large statement.
func TestTheImageWritesOnlyToItsVolume(t *testing.T) {
	t.Parallel()
	volume, elsewhere := t.TempDir(), t.TempDir()
	watcher, err := fsnotify.NewWatcher()
	rig.Must(t, err)
	defer func() { _ = watcher.Close() }()
	rig.Must(t, watcher.Add(elsewhere))
	replica := startImage(t, volume, "HOME="+elsewhere, "TMPDIR="+elsewhere, "SQLITE_TMPDIR="+elsewhere)

	var file strings.Builder
	file.WriteString("account,tier,key\n")
	for range 3000 {
		fmt.Fprintf(&file, "%s,free,%s\n", rand.Text(), rand.Text())
	}
	if got := replica.Admin("POST", "/domains/api/import", file.String()); got.Status != 200 {
		t.Fatalf("the import gets %+v", got)
	}

	_, err = os.Stat(filepath.Join(volume, "tollgate.db"))
	rig.Must(t, err)
	// Events come in order, so the first is for this file unless the replica has written one.
	marker := filepath.Join(elsewhere, "marker")
	rig.Must(t, os.WriteFile(marker, nil, 0o600))
	if first := <-watcher.Events; first.Name != marker {
		t.Errorf("the replica wrote outside the volume: %v", first)
	}
}

func TestTheImageRunsWithoutAVolumeToWrite(t *testing.T) {
	t.Parallel()
	// Not even root can make a folder below a file.
	replica := startImage(t, filepath.Join(rig.Write(t, "file", ""), "tollgate"))
	if got := replica.Metric("tollgate_accounts_current"); got != 1 {
		t.Errorf("tollgate_accounts_current is %v, so an alert would fire", got)
	}
	if got := replica.Admin("PUT", acmePath, `{"tier": "free"}`); got.Status != 409 || !strings.Contains(got.Body, "--database-url") {
		t.Errorf("a change gets %+v", got)
	}
}
