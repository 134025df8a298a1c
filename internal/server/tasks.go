package server

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
)

// tasks are a replica's background goroutines, such as the watcher of rule
// files. They run until the last call has been answered.
type tasks struct {
	// ctx ends when the tasks must stop.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// failed has the first error for which the replica must stop.
	failed chan error
	// closers run when all tasks have returned, the last one first.
	closers []func() error
}

// newTasks returns a group that only stop ends. It outlives ctx, because the
// calls in flight at shutdown still need the store.
func newTasks(ctx context.Context) *tasks {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	return &tasks{ctx: ctx, cancel: cancel, failed: make(chan error, 1)}
}

// start runs a task, which must return soon after its context ends.
func (t *tasks) start(task func(context.Context)) {
	t.running.Go(func() { task(t.ctx) })
}

// atEnd adds a function to run when all tasks have returned. The one added last runs first.
func (t *tasks) atEnd(closer func() error) { t.closers = append(t.closers, closer) }

// closeAtEnd is atEnd for a connection, whose failure to close loses nothing.
func (t *tasks) closeAtEnd(connection io.Closer) {
	t.atEnd(func() error {
		_ = connection.Close()
		return nil
	})
}

// fail stops the replica with an error, unless that is nil.
func (t *tasks) fail(err error) {
	if err == nil {
		return
	}
	select {
	case t.failed <- err:
	default:
	}
}

// stop ends the tasks and waits for them, and then runs the closers and returns their errors.
func (t *tasks) stop() (err error) {
	t.cancel()
	t.running.Wait()
	for _, closer := range slices.Backward(t.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
