package dropin

import (
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// What the variables do is tested in internal/cli, with the real flags.
func TestTheDocsListEveryVariable(t *testing.T) {
	_, section, _ := strings.Cut(rig.Read(t, rig.Root("docs", "migration.md")), "\n## Variables\n")
	honoured, rest, _ := strings.Cut(section, "### What stops the start")
	stopping, warned, _ := strings.Cut(rest, "### Ignored variables")
	expectRow := func(table string, words ...string) {
		if !slices.ContainsFunc(strings.Split(table, "\n"), func(row string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(row, "`"+word+"`") })
		}) {
			t.Errorf("docs/migration.md needs a row with %v", words)
		}
	}
	for _, m := range mappings {
		expectRow(honoured, append(names{m.setting}, m.from...)...)
	}
	for _, g := range fatal {
		expectRow(stopping, g.variables...)
	}
	for _, g := range ignored {
		expectRow(warned, g.variables...)
	}
}
