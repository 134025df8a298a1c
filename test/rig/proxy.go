package rig

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
)

// Proxy passes TCP to a Redis, and can lose the reply to a script that ran.
type Proxy struct {
	Addr string
	// marker is what the next request to lose its reply will contain.
	marker atomic.Pointer[string]
	cuts   atomic.Int64
}

// StartProxy starts a proxy to target.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

// CutNextReply closes the connection one byte into the reply to the next
// request that contains marker.
func (p *Proxy) CutNextReply(marker string) { p.marker.Store(&marker) }

// Cuts returns how many replies were cut.
func (p *Proxy) Cuts() int { return int(p.cuts.Load()) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (p *Proxy) serve(client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go func() {
		defer func() { _ = server.Close() }()
		_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
			if marker := p.marker.Load(); marker != nil && bytes.Contains(request, []byte(*marker)) {
				doomed.Store(p.marker.CompareAndSwap(marker, nil))
			}
			return server.Write(request)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
		if !doomed.Load() {
			return client.Write(reply)
		}
		p.cuts.Add(1)
		_, _ = client.Write(reply[:1])
		return 0, io.ErrClosedPipe
	}), server)
}
