//go:build !linux

package tuning

// Timers has work to do on Linux only.
func Timers() {}
