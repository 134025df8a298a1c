package rig

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// Program is a [T] for a command. Whatever ends it, a failure or a signal, its
// processes end first.
type Program struct {
	mu       sync.Mutex
	cleanups []func()
}

// NewProgram returns a program whose End the caller must defer.
func NewProgram() *Program {
	p := &Program{}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		<-signals
		p.End()
		os.Exit(0)
	}()
	return p
}

// Helper implements [T].
func (*Program) Helper() {}

// Fatalf implements [T].
func (p *Program) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	p.End()
	os.Exit(1)
}

// Cleanup implements [T].
func (p *Program) Cleanup(cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, cleanup)
}

// TempDir implements [T].
func (p *Program) TempDir() string {
	dir, err := os.MkdirTemp("", "tollgate")
	Must(p, err)
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// End undoes all that was started so far, last first.
func (p *Program) End() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.cleanups = nil
	p.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
