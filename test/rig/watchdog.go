package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript waits for the end of its input, and then ends the process
// group that it leads and removes the folder $1. SIGINT comes first, because a
// PostgreSQL that is killed leaves shared memory behind. SIGHUP is what the
// kernel sends to an orphaned group that has a stopped member.
const watchdogScript = `
trap '' HUP INT
read -r line
kill -INT -$$
sleep 1
rm -rf "$1"
kill -KILL -$$
`

// watchdog is a shell that ends all of the rig's processes when this program
// ends. Cleanup functions cannot do that: they do not run after a test timeout,
// a panic in another goroutine or a SIGKILL.
type watchdog struct {
	// group is the process group that every process of the rig joins.
	group int
	// dir is a folder that any user may enter. The watchdog removes it.
	dir string
	// input is the pipe to the shell. The kernel closes it when this program ends.
	input io.Closer
}

var startWatchdog = sync.OnceValues(func() (*watchdog, error) {
	dir, err := os.MkdirTemp("", "tollgate-rig")
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o711); err != nil {
		return nil, err
	}
	shell := exec.Command("sh", "-c", watchdogScript, "watchdog", dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	return &watchdog{group: shell.Process.Pid, dir: dir, input: input}, nil
})

// theWatchdog returns this program's watchdog, which the first call starts.
func theWatchdog(t T) *watchdog {
	t.Helper()
	w, err := startWatchdog()
	Must(t, err)
	return w
}
