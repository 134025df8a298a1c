package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/activerules"
	"github.com/tollgate-rls/tollgate/internal/dropin"
	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/rls"
	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/internal/tuning"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// replica is one running Tollgate. Each part has its settings and its start in
// a file of its own.
type replica struct {
	rules     ruleSource
	usage     usageStore
	live      liveData
	listeners listeners
	admin     adminListener
	observers observers

	shadow, limitHeaders bool
	limitHeaderNames     headerNames
	logLevel, logFormat  string

	origins settings.Origins
	out     io.Writer
	log     *slog.Logger
	metrics *metrics.Metrics
	book    *activerules.Holder
	service *rls.Service
	// background is the work that runs until the last call is answered.
	background sync.WaitGroup
}

func newServeCommand() *cobra.Command {
	r := &replica{}
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the rate limit service", Args: noArguments,
		Example: "  tollgate --rules rules.yaml --redis-url redis://localhost:6379\n\n" +
			"Each flag can also be a variable, such as TOLLGATE_REDIS_URL, or a line in the --config file.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			warnings, err := r.resolve(cmd.Flags())
			if err != nil {
				return err
			}
			r.out, r.log = cmd.OutOrStdout(), r.newLogger(cmd.ErrOrStderr())
			for _, warning := range warnings {
				r.log.Warn(warning)
			}
			return r.run(cmd.Context())
		},
	}
	r.addFlags(cmd.Flags())
	return cmd
}

// resolve fills in the settings. Only under envoyproxy/ratelimit's name does it
// read that service's variables, whose names, such as PORT, many programs use.
func (r *replica) resolve(flags *pflag.FlagSet) (warnings []string, err error) {
	if r.origins, err = settings.Resolve(flags); err != nil {
		return nil, err
	}
	if filepath.Base(os.Args[0]) == dropin.Name {
		warnings, err = dropin.Apply(os.Environ(), flags, r.origins)
	}
	return append(warnings, settings.Misspelt(flags)...), err
}

func (r *replica) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.String(settings.FileFlag, "", "YAML `file` of settings")
	r.rules.addFlags(flags)
	r.usage.addFlags(flags)
	r.listeners.addFlags(flags)
	r.admin.addFlags(flags)
	r.live.stateDir.addFlag(flags)
	r.observers.addFlags(flags)
	settings.Switch(flags, &r.shadow, "shadow-mode", "count as usual, but refuse nothing")
	settings.Switch(flags, &r.limitHeaders, "ratelimit-headers", "add RateLimit-Limit, -Remaining and -Reset to replies")
	r.limitHeaderNames = headerNames{Limit: "RateLimit-Limit", Remaining: "RateLimit-Remaining", Reset: "RateLimit-Reset"}
	flags.Var(&r.limitHeaderNames, "ratelimit-header-names", "what those three headers are called")
	flags.Var(settings.Choice(&r.logLevel, "info", "debug", "warn", "error"), "log-level", "the least that is logged")
	flags.Var(settings.Choice(&r.logFormat, "text", "json"), "log-format", "how logs are written")
}

func (r *replica) newLogger(to io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(r.logLevel)) // the flag takes only slog's words
	options := &slog.HandlerOptions{Level: level}
	if r.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

func (r *replica) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer r.background.Wait()
	defer stop()

	tuning.Heap(r.log)
	tuning.Timers()
	r.book = activerules.New(r.log)
	r.book.Vet = r.live.vet
	if err := r.observers.start(ctx, r); err != nil {
		return err
	}
	if err := r.rules.start(ctx, r); err != nil {
		return err
	}
	if err := r.usage.start(ctx, r); err != nil {
		return err
	}
	if err := r.live.start(ctx, r); err != nil {
		return err
	}
	r.service = &rls.Service{
		Plan: func(plan *descriptors.Plan, request *descriptors.Request) {
			r.book.Rules().Plan(request, r.live.registry, plan)
		},
		Store: r.usage.store, Log: r.log, Observe: r.observers.observe,
		AllowWithoutStore: r.usage.onFailure == "allow", Shadow: r.shadow,
	}
	if r.limitHeaders {
		r.service.LimitHeaders = (*rls.HeaderNames)(&r.limitHeaderNames)
	}
	if r.shadow {
		r.log.Warn("shadow mode: nothing is refused, not even unknown keys and denied addresses")
	}
	stopAdmin, err := r.admin.start(ctx, r)
	if err != nil {
		return err
	}
	defer stopAdmin()
	return r.listeners.serve(ctx, r)
}

// ready reports whether the replica has all that it needs to decide.
func (r *replica) ready() bool { return r.rules.arrived() && r.live.ready(r.book.Rules()) }

func (r *replica) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format, args...) }
