// Package tuning fits Go's runtime to a service with a small heap and many short calls.
package tuning

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// mostHeadroom is how much garbage may gather between collections, beyond what
// Go allows by itself.
const mostHeadroom = 40 << 20

// ballast counts as live heap but is never touched, so it takes no memory. Go
// collects when the heap has doubled, which for a few megabytes would be a
// hundred times a second; a higher GOGC would multiply a large heap too.
var ballast []byte

// Heap sets Go's memory limit from the container's, and adds headroom within
// it. GOMEMLIMIT and GOGC, if set, are left to decide. Call it first: memory that
// has been used before would have to be cleared, and so be touched.
func Heap(log *slog.Logger) {
	if _, err := memlimit.Set(); err != nil {
		log.Debug("no container memory limit found", "cause", err)
	}
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, min(mostHeadroom, debug.SetMemoryLimit(-1)/8))
	}
}
