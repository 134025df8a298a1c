package dropin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// layOut makes files, and links written as name->target, in a new folder. Each file holds its own name.
func layOut(t *testing.T, paths string) string {
	root := t.TempDir()
	for item := range strings.FieldsSeq(paths) {
		name, target, isLink := strings.Cut(item, "->")
		path := filepath.Join(root, name)
		rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			rig.Must(t, os.Symlink(target, path))
		} else {
			rig.Must(t, os.WriteFile(path, []byte(filepath.Base(name)), 0o600))
		}
	}
	return root
}

func TestTheFilesAreThoseThatTheOtherServiceLoads(t *testing.T) {
	const configMap = "..2026/config.yaml ..data->..2026 config.yaml->..data/config.yaml"
	const mounted = "config/..2026/a.yaml config/..data->..2026 config/a.yaml->..data/a.yaml"
	for name, c := range map[string]struct {
		paths, app, watchRoot, ignoreDotFiles, want string
	}{
		"a file beside the folder":       {"config.yaml other.yaml", "config", "true", "false", "config.yaml"},
		"the same from a ConfigMap":      {configMap, "config", "true", "true", "config.yaml"},
		"the same with dot files":        {configMap, "config", "true", "false", "config.yaml"},
		"all that has the prefix":        {"config/a config.old/b config.yml configs/c", "config", "true", "false", "a b config.yml"},
		"only the folder":                {"config/a config.old/b config.yml", "config", "false", "false", "a"},
		"any extension, at any depth":    {"config/a.json config/b/c/d.txt", "config", "false", "true", "a.json d.txt"},
		"dot names":                      {"config/.a config/.b/c config/d", "config", "false", "false", ".a c d"},
		"no dot names":                   {"config/.a config/.b/c config/d", "config", "false", "true", "d"},
		"a dot in the folder's name":     {"a.b/c a/b/d a/e", "a.b", "true", "false", "d c"},
		"no link to a folder":            {"config/a config/more->../other other/b", "config", "false", "false", "a"},
		"no broken link":                 {"config/a config/b->gone config/.#a.yaml->gone", "config", "false", "false", "a"},
		"a ConfigMap's files, each once": {mounted, "config", "false", "false", "a.yaml"},
		// That service would find nothing in these two.
		"a linked folder":       {"config->v2 v2/a.yaml", "config", "true", "false", "a.yaml"},
		"a folder with no name": {"a.yaml", "", "true", "true", "a.yaml"},
	} {
		listing, err := newRuntimeFiles([]string{layOut(t, c.paths), "", c.app, c.watchRoot, c.ignoreDotFiles}).list()
		var found []string
		for _, path := range listing.Files {
			found = append(found, rig.Read(t, path))
		}
		if got := strings.Join(found, " "); got != c.want || err != nil {
			t.Errorf("%s: found %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestARuleFileThatIsGoneIsNotPassedOver(t *testing.T) {
	_, err := newRuntimeFiles([]string{layOut(t, "config/a.yaml config/b.yaml->gone"), "", "config", "false", "true"}).list()
	if err == nil || !strings.Contains(err.Error(), "b.yaml") {
		t.Errorf("got %v", err)
	}
}
