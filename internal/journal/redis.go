package journal

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"iter"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed write.lua
var writeText string

var write = redis.NewScript(writeText)

const (
	commandTimeout = 2 * time.Second
	// claimTime is how long a replica that dies in a Replace holds up the others.
	claimTime = 5 * time.Second
)

// Redis is a journal in one list whose first item is the head, so that Redis
// cannot lose one without the other.
type Redis struct {
	client redis.UniversalClient
	// claim says who is replacing list, and draft holds its work so far.
	list, claim, draft string
}

// NewRedis returns the journal under a key prefix.
func NewRedis(client redis.UniversalClient, prefix string) *Redis {
	prefix += "tg1:{accounts}:"
	return &Redis{client: client, list: prefix + "journal", claim: prefix + "claim", draft: prefix + "draft"}
}

func (r *Redis) String() string { return "Redis" }

// Head implements [Journal].
func (r *Redis) Head(ctx context.Context) (Head, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	text, err := r.client.LIndex(ctx, r.list, 0).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return Head{}, err
	}
	return parseHead(text)
}

// Read implements [Journal].
func (r *Redis) Read(ctx context.Context, from, count int) (entries [][]byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	err = r.client.LRange(ctx, r.list, int64(from+1), int64(from+count)).ScanSlice(&entries)
	return entries, err
}

// Append implements [Journal].
func (r *Redis) Append(ctx context.Context, old, next Head, entry []byte) error {
	return r.step(ctx, "append", old, "", next.text(), entry)
}

// Replace implements [Journal]. It sends an entry at a time, so that Redis is
// never busy for long.
func (r *Redis) Replace(ctx context.Context, old Head, entries iter.Seq[[]byte], next func() Head) error {
	claimant := rand.Text()
	if err := r.step(ctx, "claim", old, claimant, "", nil); err != nil {
		return err
	}
	for entry := range entries {
		if err := r.step(ctx, "draft", old, claimant, "", entry); err != nil {
			// Otherwise the claim runs out by itself.
			_ = r.step(ctx, "abandon", old, claimant, "", nil)
			return err
		}
	}
	return r.step(ctx, "swap", old, claimant, next().text(), nil)
}

// Replacing implements [Journal].
func (r *Redis) Replacing(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	claims, err := r.client.Exists(ctx, r.claim).Result()
	return claims > 0, err
}

func (r *Redis) step(ctx context.Context, step string, old Head, claimant, next string, entry []byte) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	keys := []string{r.list, r.claim, r.draft}
	done, err := write.Run(ctx, r.client, keys, step, old.text(), claimant, claimTime.Milliseconds(), next, entry).Bool()
	// While their slot moves, a script is refused unless all its keys exist.
	if err == nil && !done || redis.HasErrorPrefix(err, "TRYAGAIN") {
		return ErrConflict
	}
	return err
}
