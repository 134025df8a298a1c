//go:build !cgo

package tuning

import (
	"syscall"
	"testing"
	"time"
)

func TestTimersAreSlackened(t *testing.T) {
	Timers()
	slack, _, errno := syscall.Syscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	if errno != 0 || time.Duration(slack) != timerSlack {
		t.Errorf("the slack is %v, with error %d", time.Duration(slack), errno)
	}
}
