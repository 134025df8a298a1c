package rig

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Memory returns the MiB that the process holds now. Like the rest of this file, it needs Linux.
func (p *Process) Memory() float64 { return p.status("VmRSS:") / 1024 }

// PeakMemory returns the most MiB that the process has held.
func (p *Process) PeakMemory() float64 { return p.status("VmHWM:") / 1024 }

// CPUTime returns the microseconds that the process's threads have run.
func (p *Process) CPUTime() (micros float64) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
	Must(p.t, err)
	for _, path := range threads {
		micros += p.numberIn(path, "") / 1000
	}
	return micros
}

// CPUTime returns the microseconds that the server's processes have run, those that have ended included.
func (p *Postgres) CPUTime() (micros float64) {
	// These are the places of utime, stime, cutime and cstime after the name in /proc/PID/stat.
	const first, last, microsPerTick = 11, 14, 10_000
	for _, pid := range append(childrenOf(p.process.PID()), p.process.PID()) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue // it has ended, and counts in its parent
		}
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		for _, field := range fields[first : last+1] {
			ticks, err := strconv.ParseFloat(field, 64)
			Must(p.t, err)
			micros += ticks * microsPerTick
		}
	}
	return micros
}

func (p *Process) status(label string) float64 {
	return p.numberIn(fmt.Sprintf("/proc/%d/status", p.PID()), label)
}

func (p *Process) numberIn(path, label string) float64 {
	_, rest, _ := strings.Cut(Read(p.t, path), label)
	number, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	Must(p.t, err)
	return number
}

// Calls returns how often Redis has run a command, from scripts too.
func (r *Redis) Calls(command string) int {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.Do("INFO", "commandstats"), "cmdstat_"+command+":calls=")
	number, _, _ := strings.Cut(rest, ",")
	calls, _ := strconv.Atoi(number) // none, if it is not listed
	return calls
}
