package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
)

// Binary builds Tollgate, with the race detector and cgo if this program has them.
func Binary(t T) string {
	t.Helper()
	skipIfShort(t, "tollgate")
	path, err := build()
	Must(t, err)
	return path
}

// build brings the binary up to date. All programs with the same build settings
// share one file, so only the first test package of a run has to link it.
var build = sync.OnceValues(func() (string, error) {
	race, cgo := buildSetting("-race", "false"), buildSetting("CGO_ENABLED", "0")
	dir := Root("bin", fmt.Sprintf("rig-race-%s-cgo-%s", race, cgo))
	lock, err := lockFolder(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	path := filepath.Join(dir, "tollgate")
	cmd := exec.Command("go", "build", "-race="+race, "-o", path, "./cmd/tollgate")
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building tollgate: %w\n%s", err, output)
	}
	return path, nil
})

// buildSetting returns a setting that this program was built with.
func buildSetting(key, fallback string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == key {
				return setting.Value
			}
		}
	}
	return fallback
}

// lockFolder makes a folder if it is missing, and waits until no other program
// has it locked. Closing the file unlocks it.
func lockFolder(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		_ = folder.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return folder, nil
}
