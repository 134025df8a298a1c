package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/admin"
	"github.com/tollgate-rls/tollgate/internal/admin/dashboard"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// shortToken is the length below which a token may be guessed.
const shortToken = 16

// adminPort is the open port of the admin API and the dashboard, with the tokens that it accepts.
type adminPort struct {
	listener net.Listener
	tokens   admin.Tokens
}

// openAdminPort opens the port, and generates an admin token if none was given.
// It returns nil if the admin API stays off.
func openAdminPort(given AdminSettings, public ListenerSettings, origins settings.Origins, stateDir StateDir, console Console, log *slog.Logger) (*adminPort, error) {
	if err := checkTokens(given.Tokens, origins, log); err != nil {
		return nil, err
	}
	if given.Tokens.Admin == "" && !IsLoopback(given.Addr) {
		log.Info("the admin API is off; set TOLLGATE_ADMIN_TOKEN to turn it on", "addr", given.Addr)
		return nil, nil
	}

	// The default port gives way to a public listener, which opens later, and to another program.
	const portIsTaken = "the admin API is off, because its port is taken; choose another with --admin-addr"
	_, addrWasChosen := origins["admin-addr"]
	if !addrWasChosen && clashesWithAny(given.Addr, public.GRPCAddr, public.HTTPAddr, public.MetricsAddr, public.DebugAddr) {
		log.Warn(portIsTaken, "addr", given.Addr)
		return nil, nil
	}
	listener, err := net.Listen("tcp", given.Addr)
	if !addrWasChosen && errors.Is(err, syscall.EADDRINUSE) {
		log.Warn(portIsTaken, "addr", given.Addr)
		return nil, nil
	}
	if err != nil {
		return nil, origins.Blame("admin-addr", err)
	}
	log.Info("admin API listening", "addr", listener.Addr().String(), "dashboard", "http://"+localAddress(listener.Addr().(*net.TCPAddr))+"/")

	port := &adminPort{listener: listener, tokens: given.Tokens}
	if port.tokens.Admin == "" {
		port.tokens.Admin = generateToken(stateDir.TokenFile(), console, log)
	}
	return port, nil
}

// serve answers on the port until stop is called, which lets the calls in flight finish.
func (p *adminPort) serve(registry *accounts.Registry, replica admin.Replica, tasks *tasks, log *slog.Logger) (stop func()) {
	api := admin.NewServer(registry, replica, p.tokens)
	api.HandleProfiles()
	dashboard.Mount(api)

	server := newHTTPServer(api)
	tasks.start(func(context.Context) {
		err := server.Serve(p.listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("the admin API has stopped", "cause", err)
		}
	})
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), finishTime)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

// checkTokens refuses tokens that cannot work, and warns of weak ones.
func checkTokens(tokens admin.Tokens, origins settings.Origins, log *slog.Logger) error {
	isNotVisibleASCII := func(r rune) bool { return r <= ' ' || r > '~' }
	for name, token := range map[string]string{"admin-token": tokens.Admin, "admin-read-token": tokens.Read} {
		switch {
		case strings.ContainsFunc(token, isNotVisibleASCII):
			return origins.Blame(name, errors.New("a token is ASCII with no spaces; make one with: openssl rand -hex 24"))
		case token != "" && len(token) < shortToken:
			log.Warn("this token is short enough to guess; make one with: openssl rand -hex 24", "setting", name)
		}
	}
	if tokens.Read != "" && tokens.Read == tokens.Admin {
		return origins.Blame("admin-read-token", errors.New("it must differ from the admin token, or it could write too"))
	}
	return nil
}

// generateToken returns the token in file, which it creates if need be. If that
// fails, the token lasts for this run only. The token itself is shown only on a
// terminal, because other output is kept as a log.
func generateToken(file admin.TokenFile, console Console, log *slog.Logger) string {
	var token string
	err := errors.New("there is no home folder")
	if file != "" {
		token, err = file.Ensure()
	}
	note := fmt.Sprintf("It is kept in %s, where tollgate accounts and tollgate keys find it.", file)
	if err != nil {
		token = admin.NewToken()
		note = "It lasts until Tollgate stops."
		log.Warn("cannot keep an admin token; set TOLLGATE_ADMIN_TOKEN or --state-dir", "cause", err)
	}
	switch {
	case console.IsTerminal:
		_, _ = fmt.Fprintf(console, "\nAdmin token: %s\n%s\n\n", token, note)
	case err == nil:
		log.Info("the admin token is in a file, where tollgate accounts and tollgate keys find it", "file", string(file))
	}
	return token
}
