package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
	"github.com/tollgate-rls/tollgate/internal/transfer"
)

const (
	// retryInterval is the pause between two attempts to load.
	retryInterval = 250 * time.Millisecond
	// checkInterval is how often a running replica renews its claim and looks for a journal.
	checkInterval = redisconn.ClaimTime / 4
)

var errNotReadYet = errors.New("it has not been read yet")

// accountLoader takes a replica from its start to serving accounts, and then
// keeps checking that it has the right database.
type accountLoader struct {
	// db is nil if the replica has no database.
	db       *database.DB
	registry *accounts.Registry
	// ledger is nil if db is.
	ledger *ledger.Ledger
	// takeover imports the accounts of format 1.
	takeover transfer.Takeover
	// mover moves the usage of formats 1 and 2. It is nil without Redis, or with no accounts to move.
	mover *transfer.UsageMover
	// claim notes in Redis which database this replica uses. It is nil without Redis.
	claim func(ctx context.Context, databaseID string) error
	// blame makes an error a fault of the setting that chose the database.
	blame func(error) error
	log   *slog.Logger

	// databaseOutcome is how the latest attempt to load from the database went.
	databaseOutcome atomic.Pointer[error]
	// onlyRedisIsMissing is set once the database is known to be absent or empty, so that
	// the load waits only to learn whether Redis has a journal.
	onlyRedisIsMissing atomic.Bool
	// moveFailures logs the first failure of the mover, and then one a minute.
	moveFailures rate.Sometimes
	// conflictSince is when another database's claim was first seen, while it lasts.
	conflictSince time.Time
}

// run loads the accounts, closes loaded, and follows their changes until ctx ends.
// It returns an error if the replica must stop.
func (l *accountLoader) run(ctx context.Context, loaded chan<- struct{}) error {
	l.onlyRedisIsMissing.Store(l.db == nil)
	checked, err := l.load(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if l.ledger != nil {
		l.ledger.Join(ctx)
	}
	l.registry.Serve()
	close(loaded)

	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { l.registry.Run(ctx) })
	if l.ledger != nil {
		following.Go(func() { l.ledger.Run(ctx) })
	}
	defer following.Wait()
	defer cancel()
	return l.keepChecking(ctx, checked)
}

// load waits until the accounts may be served. checked says whether
// claimAndImport has passed too.
func (l *accountLoader) load(ctx context.Context) (checked bool, _ error) {
	everyMinute := rate.Sometimes{Interval: time.Minute}
	for {
		err := l.readDatabase(ctx)
		l.databaseOutcome.Store(new(err))
		if err != nil && l.db.Misconfigured(err) && ctx.Err() == nil {
			return false, l.blame(fmt.Errorf("%s: %w", l.db, err))
		}
		if err == nil {
			err = l.claimAndImport(ctx)
			switch {
			case err == nil:
				return true, nil
			case l.mustStop(err):
				return false, l.blame(err)
			case errors.Is(err, redisconn.ErrOtherDatabase): // wait, since the claim may lapse
			case !l.registry.Empty():
				// Any journal has been imported, so an outage of Redis need not hold the accounts back.
				return false, nil
			default:
				l.onlyRedisIsMissing.Store(true)
			}
		}
		if ctx.Err() == nil && !errors.Is(err, database.ErrBusy) {
			everyMinute.Do(func() {
				l.log.Warn("the accounts are not loaded yet; until they are, no key is admitted or called unknown", "cause", err)
			})
		}
		if !pause(ctx, retryInterval) {
			return false, nil
		}
	}
}

// readDatabase migrates the database, unless that is done, brings the accounts up to date, and opens the ledger.
func (l *accountLoader) readDatabase(ctx context.Context) (err error) {
	if l.db == nil {
		return nil
	}
	if l.takeover.DatabaseID == "" {
		id, err := l.db.Migrate(ctx)
		if err != nil {
			return err
		}
		l.takeover.DatabaseID = id
	}
	if err := l.registry.Sync(ctx); err != nil {
		return err
	}
	if err := l.registry.ConvertOlderRecords(ctx); err != nil {
		return err
	}
	return l.ledger.Open(ctx)
}

// databaseErr returns why the accounts could not be loaded from the database, or nil.
func (l *accountLoader) databaseErr() error {
	if outcome := l.databaseOutcome.Load(); outcome != nil {
		return *outcome
	}
	return errNotReadYet
}

// claimAndImport claims Redis for this database, imports a journal of format 1 if there
// is one, and moves the usage of earlier formats.
func (l *accountLoader) claimAndImport(ctx context.Context) error {
	if l.claim == nil {
		return l.takeover.Check(ctx)
	}
	err := l.claim(ctx, l.takeover.DatabaseID)
	if !errors.Is(err, redisconn.ErrOtherDatabase) {
		l.conflictSince = time.Time{}
	} else if l.conflictSince.IsZero() {
		l.conflictSince = time.Now()
	}
	if !l.conflictSince.IsZero() {
		return fmt.Errorf("%w; give all of them one --database-url, or this one its own --redis-key-prefix", err)
	}
	if err != nil {
		return err
	}
	if err := l.takeover.Check(ctx); err != nil {
		return err
	}
	l.moveUsage(ctx)
	return nil
}

// moveUsage leaves a failure to the next check, since a Redis that takes no writes must not keep a replica from serving.
func (l *accountLoader) moveUsage(ctx context.Context) {
	if l.mover == nil {
		return
	}
	if err := l.mover.Once(ctx); err != nil && ctx.Err() == nil {
		l.moveFailures.Do(func() {
			l.log.Warn("usage that an earlier release may have left in Redis has not moved yet; this is tried again", "cause", err)
		})
	}
}

// mustStop reports whether waiting cannot cure an error of claimAndImport. Another
// database's claim is waited out once, since it may be that of replicas that have just stopped.
func (l *accountLoader) mustStop(err error) bool {
	if errors.Is(err, redisconn.ErrOtherDatabase) {
		return time.Since(l.conflictSince) > redisconn.ClaimTime+retryInterval
	}
	_, isObstacle := errors.AsType[transfer.Obstacle](err)
	return isObstacle
}

// keepChecking repeats claimAndImport until ctx ends. It returns a lasting error only
// if the replica has never passed that. One that has passed was there first, and only
// logs the error: a stray replica must not be able to stop a fleet.
func (l *accountLoader) keepChecking(ctx context.Context, passed bool) error {
	everyMinute := rate.Sometimes{Interval: time.Minute}
	for pause(ctx, checkInterval) {
		err := l.claimAndImport(ctx)
		switch {
		case err == nil:
			passed = true
		case !l.mustStop(err): // the next check may pass
		case !passed:
			return l.blame(err)
		default:
			everyMinute.Do(func() { l.log.Error("this replica goes on, but would not start again", "cause", err) })
		}
	}
	return nil
}

// pause waits, and reports whether ctx has not ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
