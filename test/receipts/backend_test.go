package receipts

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// countingBackend ends each request as its path says, and knows the most that were open at once.
type countingBackend struct {
	addr string
	// full is closed once limit requests have been open at once. Until then none is answered.
	full  chan struct{}
	limit int

	mu sync.Mutex
	// open has the connection of each request that the backend has not answered.
	open map[net.Conn]bool
	most int
	// hangUps has a function for each client's number, which makes that client leave.
	hangUps []context.CancelFunc
}

type connKey struct{}

func startCountingBackend(t *testing.T, limit int) *countingBackend {
	b := &countingBackend{full: make(chan struct{}), limit: limit, open: map[net.Conn]bool{}}
	server := httptest.NewUnstartedServer(b)
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Start()
	t.Cleanup(server.Close)
	b.addr = server.Listener.Addr().String()
	return b
}

// addClient returns the number by which a request tells the backend how to make its client leave.
func (b *countingBackend) addClient(hangUp context.CancelFunc) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hangUps = append(b.hangUps, hangUp)
	return len(b.hangUps) - 1
}

func (b *countingBackend) hangUp(client int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hangUps[client]()
}

func (b *countingBackend) mostOpen() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.most
}

// ServeHTTP returns before a response is sent, so a request stops counting before Envoy can report it.
func (b *countingBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(net.Conn)
	b.begin(conn)
	defer b.end(conn)
	select {
	case <-b.full:
	case <-r.Context().Done():
		return
	}
	time.Sleep(rand.N(50 * time.Millisecond))

	switch ending(r.URL.Path) {
	case finishes:
		return
	case fails:
		w.WriteHeader(http.StatusInternalServerError)
		return
	case leftWaiting:
		client, _ := strconv.Atoi(r.FormValue("client"))
		b.hangUp(client)
	case leftStreaming:
		flush(w)
	case timesOut:
	}
	<-r.Context().Done()
}

// begin counts a request. It asks the kernel which others are still open, because their
// handlers may learn that Envoy has closed them only after the next request has arrived.
func (b *countingBackend) begin(conn net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open[conn] = true
	for other := range b.open {
		if !isOpen(other) {
			delete(b.open, other)
		}
	}
	if b.most < b.limit && len(b.open) >= b.limit {
		close(b.full)
	}
	b.most = max(b.most, len(b.open))
}

func (b *countingBackend) end(conn net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.open, conn)
}

// isOpen reports whether the peer of a connection that has nothing to read has left it open.
func isOpen(conn net.Conn) (open bool) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		open = errors.Is(err, syscall.EAGAIN)
	})
	return open
}
