package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/internal/metrics"
	"github.com/tollgate-rls/tollgate/internal/settings"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// firstLoadTime is how long the start waits for the accounts in Redis. After
// that the listeners open, and the replica is unready until loading ends.
const firstLoadTime = 500 * time.Millisecond

// startAccounts loads the accounts, keys, overrides and ranges, and follows
// their changes. They are kept in Redis if there is one, and otherwise in a file.
func startAccounts(
	stateDir StateDir, origins settings.Origins, rules func() *descriptors.Rules,
	store *usageStore, counts *metrics.Metrics, tasks *tasks, log *slog.Logger,
) (*accounts.Registry, error) {
	file := journal.File{Path: stateDir.File("accounts.db")}
	options := accounts.Options{Journal: file, Rules: rules, Usage: store.strict, Log: log}
	if store.redis != nil {
		options.Journal = journal.NewRedis(store.redis, store.keyPrefix)
	}
	registry := accounts.New(options)

	if store.redis == nil {
		err := registry.Sync(tasks.ctx)
		if err != nil && !errors.Is(err, journal.ErrConflict) {
			return nil, origins.Blame("state-dir", fmt.Errorf("cannot read the accounts in %s: %w", file, err))
		}
	} else if _, err := os.Stat(file.Path); err == nil {
		log.Warn("with Redis the local data file is not used; to move its accounts, export them without --redis-url and restore them with it", "file", file)
	}

	firstSync := make(chan struct{})
	tasks.start(func(ctx context.Context) {
		_ = registry.Sync(ctx) // Run tries again, and reports a failure
		close(firstSync)
		registry.Run(ctx)
	})
	select {
	case <-firstSync:
	case <-time.After(firstLoadTime):
	}
	counts.Flag("accounts_current", "1 while the accounts are loaded and their changes arrive.", registry.Following)
	return registry, nil
}

// accountsReady reports whether every key that the rules may be asked about is known.
func accountsReady(registry *accounts.Registry, rules *descriptors.Rules) bool {
	takesKeys := func(domain string) bool { return rules.Domain(domain).TakesKeys() }
	return registry.Loaded() || !slices.ContainsFunc(rules.DomainNames(), takesKeys)
}
