package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/tollgate-rls/tollgate/internal/certs"
	"github.com/tollgate-rls/tollgate/internal/heap"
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
	grpcAddr, httpAddr string
	tls                certs.Files
	drainTime          time.Duration

	draining atomic.Bool
}

func (l *listeners) addFlags(flags *pflag.FlagSet) {
	flags.Var(settings.Address(&l.grpcAddr, "127.0.0.1:8081"), "grpc-addr", "where Envoy calls")
	flags.Var(settings.Address(&l.httpAddr, "127.0.0.1:8080"), "http-addr", "where /json, /healthcheck, /readyz and /metrics are")
	flags.StringVar(&l.tls.Cert, "grpc-tls-cert", "", "`file` of the certificate for gRPC")
	flags.StringVar(&l.tls.Key, "grpc-tls-key", "", "`file` of that certificate's key")
	flags.StringVar(&l.tls.CA, "grpc-tls-client-ca", "", "`file` of the only authorities whose clients may call; turns /json off")
	flags.Var(settings.Duration(&l.drainTime, 3*time.Second, 0), "drain-time", "how long to keep answering, unready, after SIGTERM")
}

// serve answers calls until a signal ends the replica or a listener fails.
func (l *listeners) serve(ctx context.Context, r *replica) error {
	heap.Tune(r.log)
	options := r.observers.grpcOptions
	if l.tls != (certs.Files{}) {
		config, err := l.tls.Server(r.log)
		if err != nil {
			return fmt.Errorf("TLS for gRPC: %w", err)
		}
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	grpcListener, err := net.Listen("tcp", l.grpcAddr)
	if err != nil {
		return r.origins.Blame("grpc-addr", err)
	}
	httpListener, err := net.Listen("tcp", l.httpAddr)
	if err != nil {
		return errors.Join(r.origins.Blame("http-addr", err), grpcListener.Close())
	}

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)
	grpcServer, httpServer := rls.NewServer(r.service, options...), newHTTPServer(l.routes(r))
	grpcServer.SetReady(r.ready())
	failed := make(chan error, 2)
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

func (l *listeners) routes(r *replica) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", r.metrics.Handler())
	mux.HandleFunc("GET /healthcheck", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "OK") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !l.ready(r) {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "OK")
	})
	mux.HandleFunc("/json", func(w http.ResponseWriter, request *http.Request) {
		if l.tls.CA != "" {
			http.Error(w, "/json is off, because gRPC requires a client certificate", http.StatusForbidden)
			return
		}
		r.service.ServeHTTP(w, request)
	})
	// A web page must not be able to spend quota on a Tollgate at localhost.
	return http.NewCrossOriginProtection().Handler(mux)
}
