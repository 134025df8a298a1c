package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// goList returns the words that go list prints. It leaves out test files.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Dir = rig.Root()
	output, err := list.Output()
	rig.Must(t, err)
	return strings.Fields(string(output))
}

func TestOnlyTheServerImportsTheTransport(t *testing.T) {
	const ifItImportsRLS = `{{range .Imports}}{{if eq . "` + module + `internal/gateway/rls"}}{{$.ImportPath}}{{end}}{{end}}`
	importers := goList(t, "-f", ifItImportsRLS, "./cmd/...", "./internal/...", "./pkg/...")
	if !slices.Equal(importers, []string{module + "internal/server"}) {
		t.Errorf("internal/gateway/rls is imported by %v", importers)
	}
}

func TestTheCoreDependsOnNoTransportOrFileFormat(t *testing.T) {
	for _, rule := range []struct{ from, forbidden string }{
		{"./internal/engine", "grpc"},
		{"./internal/engine", "go-control-plane"},
		{"./pkg/descriptors", "yaml"},
	} {
		dependencies := goList(t, "-deps", rule.from)
		if !slices.Contains(dependencies, module+"pkg/ratelimit") {
			t.Fatalf("the list lacks what %s surely depends on: %v", rule.from, dependencies)
		}
		for _, dependency := range dependencies {
			if strings.Contains(dependency, rule.forbidden) {
				t.Errorf("%s depends on %s", rule.from, dependency)
			}
		}
	}
}
