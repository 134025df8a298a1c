//go:build !linux

package tuning

// releasePages does nothing on this system. On Linux it gives a slice's memory back.
func releasePages([]byte) {}
