package tuning

import (
	"syscall"
	"time"
)

// timerSlack is how late Linux may wake a sleeping thread. Go's own timers are
// only good to a millisecond.
const timerSlack = 500 * time.Microsecond

// Timers slows Go's monitor thread, which under load wakes every 20 µs and so
// takes a tenth of the CPU. In a build with cgo it does nothing.
func Timers() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
