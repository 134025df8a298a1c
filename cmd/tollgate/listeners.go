package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/tollgate-rls/tollgate/internal/certs"
	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/internal/settings"
)

const (
	// finishTime is how long the calls in flight get at shutdown.
	finishTime        = 5 * time.Second
	readinessInterval = 100 * time.Millisecond
)

// listeners are a replica's gRPC and HTTP ports.
type listeners struct {
	grpcAddr, httpAddr       string
	metricsAddr, metricsPath string
	tls                      certs.Files
	connectionAge, drainTime time.Duration
	aliveNeedsRules          bool

	draining atomic.Bool
}

func (l *listeners) addFlags(flags *pflag.FlagSet) {
	flags.Var(settings.AddressOrSocket(&l.grpcAddr, "127.0.0.1:8081"), "grpc-addr", "where Envoy calls; unix:PATH for a socket")
	flags.Var(settings.Address(&l.httpAddr, "127.0.0.1:8080"), "http-addr", "where /json, /healthcheck, /readyz and /metrics are")
	flags.Var(settings.Address(&l.metricsAddr, ""), "metrics-addr", "one more listener, with the metrics alone")
	flags.StringVar(&l.metricsPath, "metrics-path", "/metrics", "`path` of the metrics on that listener")
	settings.Switch(flags, &l.aliveNeedsRules, "healthcheck-needs-rules", "fail /healthcheck until the first rules are in")
	flags.StringVar(&l.tls.Cert, "grpc-tls-cert", "", "`file` of the certificate for gRPC")
	flags.StringVar(&l.tls.Key, "grpc-tls-key", "", "`file` of that certificate's key")
	flags.StringVar(&l.tls.CA, "grpc-tls-client-ca", "", "`file` of the only authorities whose clients may call; turns /json off")
	flags.StringVar(&l.tls.PeerName, "grpc-tls-client-name", "", "host `name` that a client's certificate must cover")
	flags.Var(settings.Duration(&l.connectionAge, 0, 0), "grpc-max-connection-age", "when to ask a client to connect afresh; 0s is never")
	flags.Var(settings.Duration(&l.drainTime, 3*time.Second, 0), "drain-time", "how long to keep answering, unready, after SIGTERM")
}

// serve answers calls until a signal ends the replica or a listener fails.
func (l *listeners) serve(ctx context.Context, r *replica) error {
	options, err := l.grpcOptions(r)
	if err != nil {
		return err
	}
	failed := make(chan error, 3)
	stopMetrics, err := l.serveMetrics(r, failed)
	if err != nil {
		return err
	}
	defer stopMetrics()
	grpcListener, err := listen(l.grpcAddr)
	if err != nil {
		return r.origins.Blame("grpc-addr", err)
	}
	httpListener, err := listen(l.httpAddr)
	if err != nil {
		return errors.Join(r.origins.Blame("http-addr", err), grpcListener.Close())
	}

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)
	grpcServer, httpServer := rls.NewServer(r.service, options...), newHTTPServer(l.routes(r))
	grpcServer.SetReady(r.ready())
	go func() { failed <- grpcServer.Serve(grpcListener) }()
	go func() { failed <- httpServer.Serve(httpListener) }()
	defer finish(ctx, grpcServer, httpServer)
	r.log.Info("listening", "grpc", grpcListener.Addr().String(), "http", httpListener.Addr().String())
	if l.tls.CA == "" && r.logFormat == "text" {
		r.printf("%s", invitation(r.book.Rules(), httpListener.Addr().(*net.TCPAddr)))
	}

	var drained <-chan time.Time
	for ticks := time.Tick(readinessInterval); ; {
		select {
		case err := <-failed:
			return err
		case <-drained:
			return nil
		case <-ticks:
		case received := <-signals:
			// Ctrl-C or a second signal comes from a person, who wants no wait.
			if l.draining.Swap(true) || received == os.Interrupt {
				return nil
			}
			r.log.Info("draining", "for", l.drainTime)
			drained = time.After(l.drainTime)
		}
		grpcServer.SetReady(l.ready(r))
	}
}

func (l *listeners) grpcOptions(r *replica) ([]grpc.ServerOption, error) {
	options := []grpc.ServerOption{grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: l.connectionAge})}
	if !r.rules.arrived() {
		options = append(options, grpc.InTapHandle(r.rules.awaitRules))
	}
	if l.tls == (certs.Files{}) {
		return options, nil
	}
	config, err := l.tls.Server(r.log)
	if err != nil {
		return nil, fmt.Errorf("TLS for gRPC: %w", err)
	}
	return append(options, grpc.Creds(credentials.NewTLS(config))), nil
}

// serveMetrics opens a port, if one is asked for, on which a scraper cannot reach /json.
func (l *listeners) serveMetrics(r *replica, failed chan<- error) (stop func(), err error) {
	if l.metricsAddr == "" {
		return func() {}, nil
	}
	if !strings.HasPrefix(l.metricsPath, "/") {
		return nil, r.origins.Blame("metrics-path", fmt.Errorf("%q is not a path such as /metrics", l.metricsPath))
	}
	listener, err := listen(l.metricsAddr)
	if err != nil {
		return nil, r.origins.Blame("metrics-addr", err)
	}
	server := newHTTPServer(onlyAt(l.metricsPath, r.metrics.Handler()))
	go func() { failed <- server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func listen(addr string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(addr, settings.SocketPrefix)
	if !isSocket {
		return net.Listen("tcp", addr)
	}
	// A replica that was killed leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
	return net.Listen("unix", path)
}

func (l *listeners) ready(r *replica) bool { return !l.draining.Load() && r.ready() }

// finish stops taking calls, and waits for those in flight.
func finish(ctx context.Context, grpcServer *rls.Server, httpServer *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, finishTime)
	defer cancel()
	context.AfterFunc(ctx, grpcServer.Stop)
	grpcServer.GracefulStop()
	_ = httpServer.Shutdown(ctx)
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
}
