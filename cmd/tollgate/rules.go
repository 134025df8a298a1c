package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/tollgate-rls/tollgate/internal/rulefiles"
	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/internal/xds"
)

// firstRulesTime is how long the listeners wait for an xDS server's first rules.
// Waiting for ever would fail the probes of a gateway that has none to send yet.
const firstRulesTime = time.Second

const noRulesYet = "no rules have arrived yet"

var defaultRules = cmp.Or(os.Getenv(settings.DefaultVariable("rules")), "config/rules")

// ruleSource is where a replica gets its rules.
type ruleSource struct {
	path string
	xds  xds.Settings

	// client is nil if the rules are files.
	client *xds.Client
}

func (s *ruleSource) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.path, "rules", defaultRules, "`path` of a rule file, or of a folder of *.yaml and *.yml")
	s.xds.AddFlags(flags)
}

func (s *ruleSource) start(ctx context.Context, r *replica) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	if s.xds.Server != "" {
		return s.subscribe(ctx, r)
	}
	if err := r.origins.Without("xds-server", "xds-"); err != nil {
		return err
	}
	watcher := rulefiles.NewWatcher(s.path, r.book, r.log)
	if err := watcher.Load(); err != nil {
		return withRulesAdvice(s.path, err)
	}
	r.background.Go(func() { watcher.Run(ctx, hangUps) })
	return nil
}

func (s *ruleSource) subscribe(ctx context.Context, r *replica) (err error) {
	if files, given := r.origins["rules"]; given {
		return r.origins.Blame("xds-server", fmt.Errorf("rules come from an xDS server or from files, not both; drop this or %s", files))
	}
	if s.client, err = xds.NewClient(s.xds, r.book, r.log); err != nil {
		return r.origins.Blame("xds-server", err)
	}
	r.metrics.Flag("xds_connected", "1 while a stream to the xDS server is open.", s.client.Connected)
	r.background.Go(func() { s.client.Run(ctx) })
	select {
	case <-s.client.Loaded():
	case <-time.After(firstRulesTime):
		r.log.Warn(noRulesYet+"; until they do, calls fail and Envoy's failure mode decides", "xds_server", s.xds.Server)
	}
	return nil
}

// arrived reports whether any rules, even none at all, have been put in force.
func (s *ruleSource) arrived() bool {
	if s.client == nil {
		return true // files load before anything listens
	}
	select {
	case <-s.client.Loaded():
		return true
	default:
		return false
	}
}

// awaitRules fails calls until the first rules arrive. An OK would lift every
// limit, even for an Envoy that is set to fail closed.
func (s *ruleSource) awaitRules(ctx context.Context, call *tap.Info) (context.Context, error) {
	if !s.arrived() && strings.HasSuffix(call.FullMethodName, "/ShouldRateLimit") {
		return ctx, status.Error(codes.Unavailable, noRulesYet)
	}
	return ctx, nil
}

// withRulesAdvice tells someone with no rules yet how to give some.
func withRulesAdvice(path string, err error) error {
	if _, statErr := os.Stat(path); !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf(`there are no rules at %s

Name a rule file or folder with --rules PATH or TOLLGATE_RULES. A first file:

  domain: api
  descriptors:
    - key: remote_address
      rate_limit: {capacity: 20, refill_rate: 1}`, path)
}
