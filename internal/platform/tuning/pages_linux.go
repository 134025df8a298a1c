package tuning

import "syscall"

// releasePages gives the memory behind a large slice of zeros back to the system. The slice stays valid.
func releasePages(zeros []byte) {
	_ = syscall.Madvise(zeros, syscall.MADV_DONTNEED) // if it fails, the memory only stays in use
}
