package server

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// listen opens a TCP address, or a Unix socket if addr is unix:PATH.
func listen(addr string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(addr, settings.SocketPrefix)
	if !isSocket {
		return net.Listen("tcp", addr)
	}
	removeStaleSocket(path)
	return net.Listen("unix", path)
}

// removeStaleSocket removes the socket that a killed replica left behind. It
// leaves any other kind of file, and a socket that still takes connections.
func removeStaleSocket(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

// clashesWithAny reports whether a loopback address cannot be open together with one of the others.
func clashesWithAny(loopbackAddr string, others ...string) bool {
	loopback, port, _ := net.SplitHostPort(loopbackAddr)
	clashingHosts := []string{loopback, "localhost", "", "0.0.0.0", "::"}
	return slices.ContainsFunc(others, func(other string) bool {
		otherHost, otherPort, _ := net.SplitHostPort(other)
		return otherPort == port && slices.Contains(clashingHosts, otherHost)
	})
}

// localAddress returns the host:port by which this machine reaches a listener.
func localAddress(listening *net.TCPAddr) string {
	if listening.IP.IsUnspecified() {
		return "localhost:" + strconv.Itoa(listening.Port)
	}
	return listening.String()
}

// IsLoopback reports whether a host:port can be reached from this machine only.
func IsLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
