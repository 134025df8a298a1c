package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// StartRelease is [StartTollgate] for the Tollgate of an earlier commit.
func StartRelease(t T, commit string, args ...string) *Tollgate {
	t.Helper()
	return StartBinary(t, releaseBinary(t, commit), args...)
}

// StartBinary is [StartTollgate] for a Tollgate that is built already.
func StartBinary(t T, path string, args ...string) *Tollgate {
	t.Helper()
	g := NewTollgate(t, args...)
	g.path = path
	g.Start()
	g.WaitUntilReady()
	return g
}

// buildingRelease keeps parallel tests from building the same commit.
var buildingRelease sync.Mutex

// releaseBinary builds the Tollgate of a commit, unless bin/ has it already.
func releaseBinary(t T, commit string) string {
	t.Helper()
	buildingRelease.Lock()
	defer buildingRelease.Unlock()
	path := Root("bin", "release-"+commit, "tollgate")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if err := exec.Command("git", "-C", Root(), "cat-file", "-e", commit).Run(); err != nil {
		t.Fatalf("cannot build the earlier release: git does not find commit %s (%v). "+
			"Use a clone with full history; in a shallow one, run git fetch --unshallow", commit, err)
	}
	source := t.TempDir()
	archive := filepath.Join(t.TempDir(), "source.tar")
	runIn(t, Root(), "git", "archive", "--output", archive, commit)
	runIn(t, source, "tar", "-xf", archive)

	// The binary gets its name last, so that an interrupted build is never reused.
	unfinished := path + "." + filepath.Base(filepath.Dir(source))
	runIn(t, source, "go", "build", "-buildvcs=false", "-o", unfinished, "./cmd/tollgate")
	Must(t, os.Rename(unfinished, path))
	return path
}

// runIn runs a command that must succeed.
func runIn(t T, dir, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
