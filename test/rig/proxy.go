package rig

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy passes TCP to a server, such as Redis or PostgreSQL. It can lose the
// reply to a request that ran, delay all traffic as a long way would, or lead to another server.
type Proxy struct {
	Addr   string
	target atomic.Pointer[string]
	// clients has the open connections as its keys.
	clients sync.Map
	// marker is what the next request to lose its reply will contain.
	marker atomic.Pointer[string]
	cuts   atomic.Int64
	// roundTrip is a [time.Duration].
	roundTrip atomic.Int64
}

// StartProxy starts a proxy to target.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Addr: listener.Addr().String()}
	p.SetTarget(target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// SetTarget sends new connections to another server, or closes them at once for "". Open ones stay as they are.
func (p *Proxy) SetTarget(addr string) { p.target.Store(&addr) }

// CloseConnections closes those that are open.
func (p *Proxy) CloseConnections() {
	for client := range p.clients.Range {
		_ = client.(net.Conn).Close()
	}
}

// CutNextReply closes the connection one byte into the reply to the next
// request that contains marker.
func (p *Proxy) CutNextReply(marker string) { p.marker.Store(&marker) }

// Cuts returns how many replies were cut.
func (p *Proxy) Cuts() int { return int(p.cuts.Load()) }

// SetRoundTrip delays all that passes from now on, by half of the time in each direction.
func (p *Proxy) SetRoundTrip(roundTrip time.Duration) { p.roundTrip.Store(int64(roundTrip)) }

// delayed returns what from sends, each part as late as the round trip makes it.
func (p *Proxy) delayed(from io.Reader) io.ReadCloser {
	type part struct {
		data []byte
		due  time.Time
	}
	parts := make(chan part, 1024)
	reader, writer := io.Pipe()
	go func() {
		defer close(parts)
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			parts <- part{bytes.Clone(data), time.Now().Add(time.Duration(p.roundTrip.Load() / 2))}
			return len(data), nil
		}), from)
	}()
	go func() {
		defer func() { _ = writer.Close() }()
		for next := range parts {
			time.Sleep(time.Until(next.due))
			_, _ = writer.Write(next.data)
		}
	}()
	return reader
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (p *Proxy) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	p.clients.Store(client, nil)
	defer p.clients.Delete(client)
	target := *p.target.Load()
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	requests, replies := p.delayed(client), p.delayed(server)
	defer func() { _ = replies.Close() }()
	var doomed atomic.Bool
	go func() {
		defer func() { _, _ = server.Close(), requests.Close() }()
		_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
			if marker := p.marker.Load(); marker != nil && bytes.Contains(request, []byte(*marker)) {
				doomed.Store(p.marker.CompareAndSwap(marker, nil))
			}
			return server.Write(request)
		}), requests)
	}()
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
		if !doomed.Load() {
			return client.Write(reply)
		}
		p.cuts.Add(1)
		_, _ = client.Write(reply[:1])
		return 0, io.ErrClosedPipe
	}), replies)
}
