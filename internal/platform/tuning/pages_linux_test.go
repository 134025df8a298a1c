package tuning

import (
	"bytes"
	"log/slog"
	"os"
	"runtime"
	"syscall"
	"testing"
	"unsafe"
)

func TestTheBallastTakesNoMemoryEvenWhereGarbageWas(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "set") // so that no container's limit shrinks the ballast
	ballast = bytes.Repeat([]byte{1}, 2*maxHeadroom)
	ballast = nil
	runtime.GC()

	Heap(slog.New(slog.DiscardHandler))
	pages := make([]byte, len(ballast)/os.Getpagesize())
	_, _, errno := syscall.Syscall(syscall.SYS_MINCORE, uintptr(unsafe.Pointer(&ballast[0])), uintptr(len(ballast)), uintptr(unsafe.Pointer(&pages[0])))
	// A huge page at either end may be shared with other allocations.
	if resident := bytes.Count(pages, []byte{1}); errno != 0 || resident > len(pages)/4 {
		t.Errorf("%d of %d pages are resident, with error %d", resident, len(pages), errno)
	}
}
