package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// command is what follows a "$ " in a console block, and the output shown for it.
type command struct{ line, output string }

var prompt = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n|\n)*)`)

func commands(page string) (all []command) {
	for _, b := range rig.Blocks(page) {
		for _, found := range prompt.FindAllStringSubmatch(b.Text, -1) {
			if b.Language == "console" {
				all = append(all, command{found[1], found[2]})
			}
		}
	}
	return all
}

// shows reports whether got is the output shown, in which … stands for anything.
func (c command) shows(got string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(squeeze(c.output)), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(squeeze(got))
}

// A page's console blocks run in one shell, beside a new Tollgate with the demo
// rules and the blocks that have a file name.
func TestConsoleBlocksShowWhatHappens(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		all := commands(page)
		if len(all) == 0 {
			return
		}
		const separator = "--- next command ---"
		g := rig.StartTollgate(t)
		script := []string{"set -e -o pipefail"}
		ports := strings.NewReplacer("127.0.0.1:8080", g.HTTPAddr, "127.0.0.1:8090", g.AdminAddr)
		for _, c := range all {
			script = append(script, ports.Replace(c.line), "echo "+separator)
		}
		shell := exec.Command("bash", "-c", strings.Join(script, "\n"))
		shell.Dir = t.TempDir()
		shell.Env = slices.Concat(os.Environ(), g.Env, []string{
			"PATH=" + filepath.Dir(rig.Binary(t)) + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		})
		for _, b := range rig.Blocks(page) {
			if filepath.Ext(b.Note) != "" {
				rig.Must(t, os.WriteFile(filepath.Join(shell.Dir, b.Note), []byte(b.Text), 0o600))
			}
		}
		output, err := shell.CombinedOutput()
		outputs := strings.Split(string(output), separator)
		if err != nil {
			t.Fatalf("%s: %v\n%s", all[len(outputs)-1].line, err, outputs[len(outputs)-1])
		}
		for i, c := range all {
			if !c.shows(outputs[i]) {
				t.Errorf("$ %s\n%s\nbut the page shows:\n%s", c.line, outputs[i], c.output)
			}
		}
	})
}
