//go:build release

package release

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// only returns the one path that matches a pattern.
func only(t *testing.T, pattern ...string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	if len(paths) != 1 {
		t.Fatalf("%v matches %v, %v; want one file, as make test-release leaves it", pattern, paths, err)
	}
	return paths[0]
}

// released returns a file of the release, once it has matched its checksum.
func released(t *testing.T, pattern string) string {
	t.Helper()
	path := only(t, rig.Root("dist"), pattern)
	line := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(rig.Read(t, path))), filepath.Base(path))
	if !strings.Contains(rig.Read(t, rig.Root("dist", "checksums.txt")), line) {
		t.Fatalf("checksums.txt lacks %s", line)
	}
	return path
}

// releaseVersion returns the version in the archive's name.
func releaseVersion(t *testing.T) string {
	return strings.Split(filepath.Base(released(t, "*_"+platform+".tar.gz")), "_")[1]
}

func expectVersion(t *testing.T, binary string) {
	t.Helper()
	want := `^tollgate v` + regexp.QuoteMeta(releaseVersion(t)) + ` go1\S+ commit [0-9a-f]{40}$`
	if got := run(t, nil, binary, "version"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the version is %q, want %s", got, want)
	}
}

func TestTheArchive(t *testing.T) {
	folder := t.TempDir()
	run(t, nil, "tar", "-xzf", released(t, "*_"+platform+".tar.gz"), "-C", folder)
	only(t, folder, "*", "LICENSE")
	only(t, folder, "*", "docs", "install.md")
	binary := only(t, folder, "*", "tollgate")
	expectVersion(t, binary)
	followInit(t, binary)
}

func TestTheChartNeedsNoClone(t *testing.T) {
	rendered := run(t, nil, rig.Tool(t, "helm", "HELM"), "template", "tollgate", released(t, "tollgate-*.tgz"), "--set",
		"image.repository=registry.example.com/tollgate,redis.url=redis://redis:6379,alerts.enabled=true,istio.gateway.enabled=true")
	for _, want := range []string{"registry.example.com/tollgate:" + releaseVersion(t), "alert: TollgateStoreDown", "envoy.filters.http.ratelimit"} {
		if !strings.Contains(rendered, want) {
			t.Errorf("what it renders lacks %s", want)
		}
	}
}
