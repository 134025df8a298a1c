package rig

import (
	"net"
	"testing"
)

func TestAPortIsFreeOnlyWithNoListener(t *testing.T) {
	listener, err := net.Listen("tcp", FreeAddr(t))
	Must(t, err)
	addr := listener.Addr().(*net.TCPAddr).AddrPort()
	if canBind(t, addr) {
		t.Error("a port with a listener counts as free")
	}
	Must(t, listener.Close())
	Eventually(t, "the port is free again", func() bool { return canBind(t, addr) })
}
