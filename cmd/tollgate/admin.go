package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/dashboard"
	"github.com/tollgate-rls/tollgate/internal/settings"
)

const (
	defaultAdminAddr = "127.0.0.1:8090"
	tokenFileName    = "admin-token"
	// shortToken is the length below which a token may be guessed.
	shortToken = 16
)

// adminListener is a replica's admin port.
type adminListener struct {
	addr   string
	tokens admin.Tokens
}

func (a *adminListener) addFlags(flags *pflag.FlagSet) {
	flags.Var(settings.Address(&a.addr, defaultAdminAddr), "admin-addr", "where the admin API and the dashboard are; off loopback it needs a token")
	flags.StringVar(&a.tokens.Admin, "admin-token", "", "bearer `token` of the admin API, best given as TOLLGATE_ADMIN_TOKEN")
	flags.StringVar(&a.tokens.Read, "admin-read-token", "", "a second `token`, which may only read")
}

// handler is all that the admin port serves.
func (a *adminListener) handler(r *replica) http.Handler {
	host, _ := os.Hostname() // it is only a caption
	started := time.Now().UTC()
	server := admin.NewServer(r.live.registry, admin.Replica{Activity: r.observers.activity, Status: func() admin.Status {
		return admin.Status{
			Replica: host, StartedAt: started, ShadowMode: r.shadow,
			Store: storeStatus(r), Rules: rulesStatus(r), AccountsCurrent: r.live.registry.Following(),
		}
	}}, a.tokens)
	server.HandleProfiles()
	dashboard.Mount(server, r.observers.activity)
	return server
}

func storeStatus(r *replica) admin.StoreStatus {
	status := admin.StoreStatus{Kind: "memory", Healthy: true, OnFailure: r.usage.onFailure, Replicas: 1}
	if census := r.usage.census; census != nil {
		status.Kind, status.Healthy, status.Replicas = "redis", r.usage.redisUp(), census.Replicas()
		status.Error = errorText(census.Err())
	}
	return status
}

func rulesStatus(r *replica) admin.RulesStatus {
	loading := r.book.Status()
	return admin.RulesStatus{Version: r.book.Rules().Version, LoadedAt: loading.LoadedAt.UTC(), Error: errorText(loading.Err)}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// start opens the port, if it should be open. stop lets the calls in flight finish.
func (a *adminListener) start(ctx context.Context, r *replica) (stop func(), err error) {
	if err := a.checkTokens(r); err != nil {
		return nil, err
	}
	if a.tokens.Admin == "" && !isLoopback(a.addr) {
		r.log.Info("the admin API is off; set TOLLGATE_ADMIN_TOKEN to turn it on", "addr", a.addr)
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", a.addr)
	if _, chosen := r.origins["admin-addr"]; !chosen && errors.Is(err, syscall.EADDRINUSE) {
		r.log.Warn("the admin API is off, because its port is taken; choose another with --admin-addr", "addr", a.addr)
		return func() {}, nil
	} else if err != nil {
		return nil, r.origins.Blame("admin-addr", err)
	}
	r.log.Info("admin API listening", "addr", listener.Addr().String(), "dashboard", dashboardURL(listener.Addr().(*net.TCPAddr)))
	if a.tokens.Admin == "" {
		a.generateToken(r)
	}

	server := newHTTPServer(a.handler(r))
	r.background.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.log.Error("the admin API has stopped", "cause", err)
		}
	})
	return func() {
		ctx, cancel := context.WithTimeout(ctx, finishTime)
		defer cancel()
		_, _ = server.Shutdown(ctx), server.Close()
	}, nil
}

func (a *adminListener) checkTokens(r *replica) error {
	for name, token := range map[string]string{"admin-token": a.tokens.Admin, "admin-read-token": a.tokens.Read} {
		switch {
		case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			return r.origins.Blame(name, errors.New("a token is ASCII with no spaces; make one with: openssl rand -hex 24"))
		case token != "" && len(token) < shortToken:
			r.log.Warn("this token is short enough to guess; make one with: openssl rand -hex 24", "setting", name)
		}
	}
	if a.tokens.Read != "" && a.tokens.Read == a.tokens.Admin {
		return r.origins.Blame("admin-read-token", errors.New("it must differ from the admin token, or it could write too"))
	}
	return nil
}

// generateToken shows the token itself only to a terminal, since other output is kept as a log.
func (a *adminListener) generateToken(r *replica) {
	path := r.live.stateDir.file(tokenFileName)
	err := errors.New("there is no home folder")
	if path != "" {
		a.tokens.Admin, err = admin.TokenFile(path).Ensure()
	}
	where := fmt.Sprintf("It is kept in %s, where tollgate accounts and tollgate keys find it.", path)
	if err != nil {
		a.tokens.Admin, where = admin.NewToken(), "It lasts until Tollgate stops."
		r.log.Warn("cannot keep an admin token; set TOLLGATE_ADMIN_TOKEN or --state-dir", "cause", err)
	}
	switch {
	case isTerminal(r.out):
		r.printf("\nAdmin token: %s\n%s\n\n", a.tokens.Admin, where)
	case err == nil:
		r.log.Info("the admin token is in a file, where tollgate accounts and tollgate keys find it", "file", path)
	}
}

func dashboardURL(at *net.TCPAddr) string {
	if at.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", at.Port)
	}
	return "http://" + at.String() + "/"
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
