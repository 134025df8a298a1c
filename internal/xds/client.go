// Package xds takes rules from an xDS server, such as Envoy Gateway, by the
// aggregated discovery service in its state-of-the-world form.
package xds

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/tollgate-rls/tollgate/internal/rulebook"
)

const (
	shortestWait = 200 * time.Millisecond
	longestWait  = 10 * time.Second
	// repeatWait holds back the refusal of rules that were refused before, since
	// some servers answer each refusal at once with the same rules.
	repeatWait = time.Second
	// maxRefusalBytes keeps a refusal far below any server's limit on messages.
	maxRefusalBytes = 8 << 10
)

// Client keeps a book's rules the same as a server's.
type Client struct {
	settings Settings
	headers  metadata.MD
	book     *rulebook.Book
	log      *slog.Logger

	connected atomic.Bool
	loaded    chan struct{}
	firstLoad sync.Once
	// refused is the latest response on this stream, if the book would not take it.
	refused *refusal
}

type refusal struct {
	resources []*anypb.Any
	cause     error
}

// NewClient checks the settings. It does not connect yet.
func NewClient(s Settings, book *rulebook.Book, log *slog.Logger) (*Client, error) {
	headers, err := s.headers()
	if err != nil {
		return nil, err
	}
	conn, err := s.dial(log)
	if err != nil {
		return nil, err
	}
	return &Client{settings: s, headers: headers, book: book, log: log, loaded: make(chan struct{})}, conn.Close()
}

// Loaded is closed once the server's first good rules are in force.
func (c *Client) Loaded() <-chan struct{} { return c.loaded }

// Connected reports whether a stream to the server is open.
func (c *Client) Connected() bool { return c.connected.Load() }

// Run follows the server until ctx ends. The rules stay in force while it is away.
func (c *Client) Run(ctx context.Context) {
	var reported string
	for wait := shortestWait; ; wait = min(2*wait, longestWait) {
		start := time.Now()
		err := c.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		// A server that takes a stream only to drop it must not reset the wait.
		if time.Since(start) > longestWait {
			wait, reported = shortestWait, ""
		}
		if err.Error() != reported {
			reported = err.Error()
			c.log.Warn("no connection to the xDS server; trying again", "server", c.settings.Server, "cause", err)
		}
		pause(ctx, wait/2+rand.N(wait/2))
	}
}

// follow holds one stream, and returns why it ended.
func (c *Client) follow(ctx context.Context) error {
	conn, err := c.settings.dial(c.log)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(metadata.NewOutgoingContext(ctx, c.headers))
	if err != nil {
		return err
	}
	c.connected.Store(true)
	defer c.connected.Store(false)

	// A new stream claims no version: a server that restarts may count from 1
	// again, and would take us for up to date.
	request := &discoveryv3.DiscoveryRequest{Node: c.settings.node(), TypeUrl: typeURL}
	for c.refused = nil; ; {
		// After EOF it is Recv that has the cause.
		if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		response, err := stream.Recv()
		// An empty response of another type must not be taken for no rules.
		for err == nil && response.TypeUrl != typeURL {
			response, err = stream.Recv()
		}
		if err != nil {
			return err
		}
		request = &discoveryv3.DiscoveryRequest{
			Node: request.Node, TypeUrl: typeURL, VersionInfo: request.VersionInfo, ResponseNonce: response.Nonce,
		}
		if err := c.take(ctx, response); err == nil {
			request.VersionInfo = response.VersionInfo
		} else {
			cause := err.Error()
			cause = strings.ToValidUTF8(cause[:min(len(cause), maxRefusalBytes)], "")
			request.ErrorDetail = status.New(codes.InvalidArgument, cause).Proto()
		}
	}
}

// take puts a response's rules in force, or returns why not. No resources mean no rules.
func (c *Client) take(ctx context.Context, response *discoveryv3.DiscoveryResponse) error {
	resources := response.Resources
	slices.SortFunc(resources, func(a, b *anypb.Any) int { return slices.Compare(a.Value, b.Value) })
	if c.refused != nil && slices.EqualFunc(resources, c.refused.resources, func(a, b *anypb.Any) bool { return proto.Equal(a, b) }) {
		pause(ctx, repeatWait)
		return c.refused.cause
	}

	sources, err := toSources(resources, c.log)
	if err == nil {
		err = c.book.Load(sources)
	} else {
		c.book.Fail(err)
	}
	if err == nil {
		c.refused = nil
		c.firstLoad.Do(func() { close(c.loaded) })
		return nil
	}
	if c.book.Status().Loads == 0 { // the book logs only what it has older rules for
		c.log.Error("the xDS server's rules are refused, and there are no older ones", "cause", err)
	}
	c.refused = &refusal{resources, err}
	return err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
