//go:build !linux

package tuning

// Timers does nothing on this system. On Linux it slows Go's monitor thread.
func Timers() {}
