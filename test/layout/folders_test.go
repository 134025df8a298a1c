// Package layout holds the code to the map in docs/architecture.md.
package layout

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tollgate-rls/tollgate/test/rig"
)

const module = "github.com/tollgate-rls/tollgate/"

// folders are the folders of internal. Each may import only those after it.
var folders = []string{
	"cli", "server", "dropin", "admin", "gateway", "transfer", "observe", "billing", "accounts", "engine", "rules", "platform",
}

func TestImportsGoOneWay(t *testing.T) {
	for _, fault := range faultsIn(t, os.DirFS(rig.Root())) {
		t.Error(fault)
	}
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	importing := func(path string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, "//go:build plan9\n\npackage p\n\nimport _ %q\n", module+path)}
	}
	tree := fstest.MapFS{
		"internal/engine/down.go":       importing("internal/rules/active"),
		"internal/engine/own.go":        importing("internal/engine/receipt"),
		"internal/engine/receipt/up.go": importing("internal/billing/ledger"),
		"internal/engine/up_test.go":    importing("internal/server"),
		"internal/helpers/new.go":       importing("pkg/clock"),
		"pkg/clock/in.go":               importing("internal/platform/version"),
	}
	for _, folder := range folders[1:] {
		tree["internal/"+folder+"/doc.go"] = importing("pkg/clock")
	}
	want := []string{
		"internal/cli is on the map, but does not exist",
		"internal/helpers is not on the map",
		"internal/engine/receipt/up.go imports internal/billing/ledger, but billing comes before engine",
		"pkg/clock/in.go imports internal/platform/version, but pkg imports nothing from internal",
	}
	if got := faultsIn(t, tree); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

// faultsIn returns each departure from the map in a checkout.
func faultsIn(t *testing.T, checkout fs.FS) (faults []string) {
	present, err := fs.Glob(checkout, "internal/[^.]*")
	rig.Must(t, err)
	for _, folder := range folders {
		if !slices.Contains(present, "internal/"+folder) {
			faults = append(faults, fmt.Sprintf("internal/%s is on the map, but does not exist", folder))
		}
	}
	for _, path := range present {
		if !slices.Contains(folders, folderOf(path)) {
			faults = append(faults, path+" is not on the map")
		}
	}
	for _, i := range internalImports(t, checkout, "internal") {
		from, to := folderOf(i.file), folderOf(i.path)
		if slices.Index(folders, to) < slices.Index(folders, from) {
			faults = append(faults, fmt.Sprintf("%s imports %s, but %s comes before %s", i.file, i.path, to, from))
		}
	}
	for _, i := range internalImports(t, checkout, "pkg") {
		faults = append(faults, fmt.Sprintf("%s imports %s, but pkg imports nothing from internal", i.file, i.path))
	}
	return faults
}

// folderOf returns billing for internal/billing/ledger.
func folderOf(path string) string { return strings.Split(path, "/")[1] }

// internalImport is a file's import of a package in internal. Both are paths in the checkout.
type internalImport struct{ file, path string }

// internalImports reads the Go files under root, whatever their build tags. It
// leaves out tests, which may put the parts together in any way.
func internalImports(t *testing.T, checkout fs.FS, root string) (imports []internalImport) {
	rig.Must(t, fs.WalkDir(checkout, root, func(file string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
		if err != nil || !isProduct {
			return err
		}
		text, err := fs.ReadFile(checkout, file)
		rig.Must(t, err)
		parsed, err := parser.ParseFile(token.NewFileSet(), file, text, parser.ImportsOnly)
		rig.Must(t, err)
		for _, spec := range parsed.Imports {
			path := strings.Trim(spec.Path.Value, `"`)
			if strings.HasPrefix(path, module+"internal/") {
				imports = append(imports, internalImport{file, strings.TrimPrefix(path, module)})
			}
		}
		return nil
	}))
	return imports
}
