package transfer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/billing/ledger"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/transfer/format1"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
)

// perRoundTrip is how many accounts, or usages of other clients, are moved at a time.
const perRoundTrip = 500

// movedKey is the note of replicas that have no database.
const movedKey = "tg1:moved"

// UsageMover moves the usage in Redis from the keys of formats 1 and 2 to today's.
//
// An account's keys are worked out from its limits. Its usage is converted from format 1 to format 2,
// and goes from there into one value for each owner and scope. The keys of other clients are hashes of
// what they sent, so only a scan finds them. Their usage needs only the first of those steps.
type UsageMover struct {
	Redis     redis.UniversalClient
	KeyPrefix string
	// Store is the store on that client and prefix.
	Store    *redisstore.Store
	Rules    func() *descriptors.Rules
	Registry *accounts.Registry
	// Database and Ledger are nil if the replica has no database. Otherwise the ledger must be open.
	Database *database.DB
	Ledger   *ledger.Ledger
	Log      *slog.Logger

	// unfinished is the move that [UsageMover.Once] has begun.
	unfinished *usageMove
	isDone     atomic.Bool
}

// IsPending reports whether [UsageMover.Once] has yet to succeed.
func (m *UsageMover) IsPending() bool { return !m.isDone.Load() }

// Once moves all usage, unless a note says that a replica has done so. After a failure,
// the next call goes on where this one stopped. Calls must not overlap.
func (m *UsageMover) Once(ctx context.Context) error {
	if !m.IsPending() {
		return nil
	}
	isNoted, err := m.isNoted(ctx)
	if err == nil && !isNoted {
		err = m.moveAll(ctx)
	}
	if err == nil {
		m.unfinished = nil
		m.isDone.Store(true)
	}
	return err
}

func (m *UsageMover) moveAll(ctx context.Context) error {
	if m.unfinished == nil {
		move, err := m.newMove(ctx, allAccounts(m.Rules(), m.Registry.Live))
		if err != nil {
			return err
		}
		if err := move.findClients(ctx); err != nil {
			return err
		}
		m.unfinished = move
	}
	if err := m.unfinished.finish(ctx); err != nil {
		return err
	}
	if err := m.note(ctx); err != nil {
		return err
	}
	if m.unfinished.moved > 0 {
		m.Log.Info("the usage of an earlier release has moved to its new keys", "usages", m.unfinished.moved)
	}
	return nil
}

// moveAccounts moves the usage of some accounts, whatever the note says. It is safe for concurrent use.
func (m *UsageMover) moveAccounts(ctx context.Context, list []accountRef) error {
	move, err := m.newMove(ctx, list)
	if err != nil {
		return err
	}
	return move.finish(ctx)
}

// isNoted reports whether a replica has moved all usage. The note is in the database
// if there is one, since that outlasts Redis's data.
func (m *UsageMover) isNoted(ctx context.Context) (isNoted bool, err error) {
	if m.Database == nil {
		found, err := m.Redis.Exists(ctx, m.KeyPrefix+movedKey).Result()
		return found > 0, err
	}
	err = m.Database.Scan(ctx, "SELECT usage_moved FROM tollgate_database", nil, &isNoted)
	return isNoted, err
}

func (m *UsageMover) note(ctx context.Context) error {
	if m.Database == nil {
		return m.Redis.Set(ctx, m.KeyPrefix+movedKey, "1", 0).Err()
	}
	return m.Database.Exec(ctx, "UPDATE tollgate_database SET usage_moved = TRUE")
}

// usageMove is what is left of one move.
type usageMove struct {
	mover     *UsageMover
	converter *format1.Converter
	// ledgerBegan is as in [movePlan].
	ledgerBegan time.Time
	// lacksFormat1 is set if a scan has found no key of format 1.
	lacksFormat1 bool

	accounts []accountRef
	clients  []format1.Usage
	// moved counts the usages that have moved.
	moved int
}

func (m *UsageMover) newMove(ctx context.Context, list []accountRef) (*usageMove, error) {
	move := &usageMove{mover: m, converter: format1.NewConverter(m.Redis, m.KeyPrefix, m.Rules()), accounts: list}
	if m.Database == nil {
		return move, nil
	}
	var firstChangeMicros int64
	err := m.Database.Scan(ctx, "SELECT at_micros FROM tollgate_changes ORDER BY version LIMIT 1", nil, &firstChangeMicros)
	if firstChangeMicros > 0 {
		move.ledgerBegan = time.UnixMicro(firstChangeMicros).Truncate(time.Second) // as an account's time of creation is
	}
	return move, err
}

// findClients scans Redis for usage of format 1, where that can be done. Format 1 did not work behind a proxy.
func (u *usageMove) findClients(ctx context.Context) error {
	isProxy, err := u.mover.Store.IsProxy()
	if err != nil || isProxy {
		return err
	}
	u.clients, err = u.converter.Scan(ctx)
	if errors.Is(err, format1.ErrScanRefused) {
		u.mover.Log.Warn("if Redis has usage in format 1, the buckets of clients with no account start afresh", "cause", err)
		return nil
	}
	u.lacksFormat1 = len(u.clients) == 0
	return err
}

// finish moves what is left. The accounts come first, since the scan has
// found their keys too, and only their limits tell the order of their buckets for sure.
func (u *usageMove) finish(ctx context.Context) error {
	if err := inParts(ctx, &u.accounts, &u.moved, u.moveAccounts); err != nil {
		return err
	}
	return inParts(ctx, &u.clients, &u.moved, u.converter.Convert)
}

// inParts takes items off a list as it moves them, and adds what it has moved to a total. Each
// part gets a second try, so that one slow answer does not let a replica serve before the rest has moved.
func inParts[T any](ctx context.Context, list *[]T, total *int, move func(context.Context, []T) (int, error)) error {
	for part := range slices.Chunk(*list, perRoundTrip) {
		moved, err := move(ctx, part)
		if err != nil {
			moved, err = move(ctx, part)
		}
		if err != nil {
			return err
		}
		*list, *total = (*list)[len(part):], *total+moved
	}
	return nil
}

// moveAccounts moves the usage of some accounts, and returns how many usages it found.
func (u *usageMove) moveAccounts(ctx context.Context, list []accountRef) (int, error) {
	plan := movePlan{ledger: u.mover.Ledger, ledgerBegan: u.ledgerBegan, places: map[string]int{}}
	var inFormat1 []format1.Usage
	for _, account := range list {
		h := holderOf(account, u.mover.Rules(), u.mover.Registry.Live)
		for _, match := range slices.Concat(h.matches, h.keyMatches) {
			plan.addMatch(account.domain, &match, h.created)
		}
		if u.lacksFormat1 {
			continue
		}
		for _, match := range h.matches { // format 1 gave a key no limits of its own
			inFormat1 = append(inFormat1, format1.UsagesOf(&match, h.limitsInTier(&match))...)
		}
	}
	if _, err := u.converter.Convert(ctx, inFormat1); err != nil {
		return 0, err
	}
	return u.mover.Store.Move(ctx, plan.moves)
}
