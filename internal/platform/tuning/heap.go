// Package tuning fits Go's runtime to a service with a small heap and many short calls.
package tuning

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MemoryShare is the part of a container's memory that Go may use. The rest is for the program's code and the kernel's buffers.
const MemoryShare = 0.85

// maxHeadroom is how much garbage may gather between collections, beyond what
// Go allows by itself.
const maxHeadroom = 16 << 20

// ballast is an allocation that makes collections rarer. It counts as live heap
// but is never touched, so it takes no memory. Go collects when the heap has
// doubled, which for a few megabytes would be a hundred times a second. A higher
// GOGC would cure that, but would multiply a large heap too.
var ballast []byte

// Heap sets Go's memory limit from the container's, and adds headroom within
// it. It leaves the limit alone if GOMEMLIMIT is set, and adds no headroom if GOGC is.
func Heap(log *slog.Logger) {
	if _, err := memlimit.Set(memlimit.WithRatio(MemoryShare)); err != nil {
		log.Debug("no container memory limit found", "cause", err)
	}
	if os.Getenv("GOGC") == "" {
		memoryLimit := debug.SetMemoryLimit(-1) // a negative value only reads it
		ballast = make([]byte, min(maxHeadroom, memoryLimit/8))
		// If the ballast got memory that was used before, Go has cleared it, which makes it resident.
		releasePages(ballast)
	}
}
