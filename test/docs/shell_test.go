package docs_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// shell is a running bash that takes one command at a time, so that a test can act between two.
type shell struct {
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
}

// startShell starts bash in dir, with tollgate on its PATH and with more variables.
func startShell(t *testing.T, dir string, variables ...string) *shell {
	bash := exec.Command("bash", "-o", "pipefail")
	bash.Dir = dir
	bash.Env = slices.Concat(os.Environ(), variables, []string{
		"PATH=" + filepath.Dir(rig.Binary(t)) + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
	})
	input, err := bash.StdinPipe()
	rig.Must(t, err)
	output, err := bash.StdoutPipe()
	rig.Must(t, err)
	bash.Stderr = bash.Stdout
	rig.Must(t, bash.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = bash.Wait()
	})
	return &shell{t: t, input: input, output: bufio.NewReader(output)}
}

// run runs a command that must succeed, and returns all that it printed.
func (s *shell) run(line string) string {
	s.t.Helper()
	const marker = "--- exit status "
	_, err := fmt.Fprintf(s.input, "{ %s\n} </dev/null\necho %s$?\n", line, marker)
	rig.Must(s.t, err)
	var printed strings.Builder
	for {
		text, err := s.output.ReadString('\n')
		rig.Must(s.t, err)
		text, status, hasEnded := strings.Cut(text, marker)
		printed.WriteString(text)
		if !hasEnded {
			continue
		}
		if status != "0\n" {
			s.t.Fatalf("$ %s\n%s\nexited with %s", line, &printed, status)
		}
		return printed.String()
	}
}
