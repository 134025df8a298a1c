package redisstore_test

import (
	"log"
	"os"
	"slices"
	"sync"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// startExampleRedis starts a Redis for an example. stop may be called more than once.
func startExampleRedis() (addr string, stop func()) {
	t := &exampleT{}
	return rig.StartRedis(t).Addr, sync.OnceFunc(t.runCleanups)
}

// exampleT is the [rig.T] of an example, which has no *testing.T.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                  {}
func (t *exampleT) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

func (t *exampleT) Fatalf(format string, args ...any) {
	t.runCleanups()
	log.Panicf(format, args...)
}

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "redisstore-example")
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) runCleanups() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
