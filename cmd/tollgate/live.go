package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// firstLoadTime is how long the listeners wait for the accounts in Redis.
// Loading then goes on behind them, with the replica not ready.
const firstLoadTime = 500 * time.Millisecond

// stateDir holds what Tollgate keeps on this machine.
type stateDir string

func (d *stateDir) addFlag(flags *pflag.FlagSet) {
	flags.StringVar((*string)(d), "state-dir", "",
		"`folder` for a generated admin token and, without Redis, the accounts (default ~/.local/state/tollgate)")
}

// file returns the path of a file in the folder, or "" if there is no folder.
func (d stateDir) file(name string) string {
	if d != "" {
		return filepath.Join(string(d), name)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "tollgate", name)
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "tollgate", name)
	}
	return ""
}

// liveData is a replica's accounts, keys, overrides and ranges.
type liveData struct {
	stateDir stateDir
	registry *accounts.Registry
	// started is the registry again, for vet.
	started atomic.Pointer[accounts.Registry]
}

// vet is for the rule book, which reloads on a goroutine that starts before the registry.
func (l *liveData) vet(rules *descriptors.Rules) error {
	if registry := l.started.Load(); registry != nil {
		return registry.Vet(rules)
	}
	return nil
}

func (l *liveData) start(ctx context.Context, r *replica) error {
	file := journal.File{Path: l.stateDir.file("accounts.db")}
	options := accounts.Options{Journal: file, Rules: r.book.Rules, Usage: r.usage.shared, Log: r.log}
	if r.usage.client != nil {
		options.Journal = journal.NewRedis(r.usage.client, r.usage.prefix)
	}
	l.registry = accounts.New(options)
	l.started.Store(l.registry)

	if r.usage.client == nil {
		if err := l.registry.Sync(ctx); err != nil && !errors.Is(err, journal.ErrConflict) {
			return r.origins.Blame("state-dir", fmt.Errorf("cannot read the accounts in %s: %w", file, err))
		}
	} else if _, err := os.Stat(file.Path); err == nil {
		r.log.Warn("with Redis the local data file is not used; to move its accounts, export them without --redis-url and restore them with it", "file", file)
	}
	looked := make(chan struct{})
	r.background.Go(func() {
		_ = l.registry.Sync(ctx) // Run tries again, and reports
		close(looked)
		l.registry.Run(ctx)
	})
	select {
	case <-looked:
	case <-time.After(firstLoadTime):
	}
	r.metrics.Flag("accounts_current", "1 while the accounts are loaded and their changes arrive.", l.registry.Following)
	return nil
}

// ready reports whether every key that the rules may be asked about is known.
func (l *liveData) ready(rules *descriptors.Rules) bool {
	return l.registry.Loaded() || !slices.ContainsFunc(rules.DomainNames(), func(name string) bool { return rules.Domain(name).TakesKeys() })
}
