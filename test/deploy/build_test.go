package deploy

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestTheBinaryHasNoTestDependency(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "./cmd/tollgate")
	list.Dir = rig.Root()
	packages, err := output(list)
	rig.Must(t, err)
	forTests := regexp.MustCompile(`k8s\.io/|^istio\.io/|prometheus-operator|go-control-plane/pkg/|kin-openapi|jsonschema|^testing$`)
	for name := range strings.FieldsSeq(packages) {
		if forTests.MatchString(name) {
			t.Errorf("the binary has %s", name)
		}
		if own, ours := strings.CutPrefix(name, "github.com/tollgate-rls/tollgate/"); ours {
			folder, _, _ := strings.Cut(own, "/")
			if !strings.Contains(rig.Read(t, rig.Root("Dockerfile")), "\nCOPY "+folder+" ") || !strings.Contains(rig.Read(t, rig.Root(".dockerignore")), "!"+folder+"\n") {
				t.Errorf("the binary has %s, which the image's build lacks", name)
			}
		}
	}
	if !strings.Contains(packages, "go-control-plane/ratelimit/") {
		t.Errorf("the list lacks what the binary surely has:\n%s", packages)
	}
}

// Compose files for envoyproxy/ratelimit say "command: /bin/ratelimit", which replaces CMD alone.
func TestACommandReplacesTheImagesOwn(t *testing.T) {
	got := regexp.MustCompile(`(?m)^(ENTRYPOINT|CMD) .*`).FindAllString(rig.Read(t, rig.Root("Dockerfile")), -1)
	if !slices.Equal(got, []string{`CMD ["/bin/tollgate"]`}) {
		t.Errorf("the image has %q", got)
	}
}

func TestTheWorkflowMakesWhatCIMakes(t *testing.T) {
	targets := func(path ...string) (names []string) {
		for _, found := range regexp.MustCompile(`(?m)^[^#\n]*\bmake ([\w-]+)`).FindAllStringSubmatch(rig.Read(t, rig.Root(path...)), -1) {
			names = append(names, found[1])
		}
		return slices.Sorted(slices.Values(names))
	}
	if got, want := targets(".github", "workflows", "ci.yml"), targets(".ci", "run"); !slices.Equal(got, want) || len(want) == 0 {
		t.Errorf("the workflow makes %v, and .ci/run makes %v", got, want)
	}
}
