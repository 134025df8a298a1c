package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

// FreeAddr reserves a loopback address until t ends. The port is below those of
// outgoing connections, and its UDP twin is held to keep other test processes off.
func FreeAddr(t T) string {
	t.Helper()
	for range 1000 {
		if addr := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000)); reserve(t, addr) {
			return addr
		}
	}
	t.Fatalf("found no free port")
	return ""
}

// reserve holds the UDP twin of addr until t ends, and reports whether addr is free.
func reserve(t T, addr string) bool {
	twin, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = twin.Close() })
	return canBind(t, twin.LocalAddr().(*net.UDPAddr).AddrPort())
}

// canBind reports whether a server could listen on an IPv4 address. It does not listen itself:
// a program that another test is starting would inherit the socket, and keep the port for a moment.
func canBind(t T, addr netip.AddrPort) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	Must(t, err)
	syscall.CloseOnExec(socket)
	defer func() { _ = syscall.Close(socket) }()
	Must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}) == nil
}

// Port returns the port of addr.
func Port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }
