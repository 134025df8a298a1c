package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// killWithChildren is [Process.Kill] for a program whose children leave its
// process group, as PostgreSQL's do. It finds them only on Linux.
func (p *Process) killWithChildren() {
	p.t.Helper()
	if !p.running() {
		return
	}
	// While it is stopped, it starts no more children, and the ids of those that end are not reused.
	p.Signal(syscall.SIGSTOP)
	Eventually(p.t, "the process has stopped", func() bool {
		state, _ := stateAndParent(p.PID())
		return state == stateStopped || hasEnded(p.PID())
	})
	children := childrenOf(p.PID())
	for _, child := range children {
		_ = syscall.Kill(child, syscall.SIGKILL)
	}
	for _, child := range children {
		Eventually(p.t, "the child has ended", func() bool { return hasEnded(child) })
	}
	p.Kill()
}

// States of a process, as /proc spells them.
const (
	stateStopped = "T"
	stateZombie  = "Z"
)

func childrenOf(pid int) (children []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		other, _ := strconv.Atoi(filepath.Base(folder))
		_, parent := stateAndParent(other)
		if parent == pid {
			children = append(children, other)
		}
	}
	return children
}

func hasEnded(pid int) bool {
	state, _ := stateAndParent(pid)
	return state == "" || state == stateZombie
}

// stateAndParent returns zero values if there is no such process.
func stateAndParent(pid int) (state string, parent int) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", 0
	}
	// The line is "pid (name) state parent ...", and the name may hold any character.
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	_, _ = fmt.Sscan(afterName, &state, &parent)
	return state, parent
}
