package format1

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	commandTimeout = 2 * time.Second
	// entriesPerCommand keeps a reply near a megabyte.
	entriesPerCommand = 16
)

var renameScript = redis.NewScript(`
if redis.call('EXISTS', KEYS[1]) == 1 then
  redis.call('RENAME', KEYS[1], KEYS[2])
end
return 1`)

// redisJournal is a list whose first item is the head.
type redisJournal struct {
	client redis.UniversalClient
	key    string
}

// RedisJournal returns the journal under a key prefix.
func RedisJournal(client redis.UniversalClient, prefix string) Journal {
	return redisJournal{client, prefix + storePrefix + "{accounts}:journal"}
}

func (j redisJournal) String() string      { return "Redis" }
func (j redisJournal) howToRemove() string { return "delete the Redis key " + j.key }

func (j redisJournal) readHead(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	text, err := j.client.LIndex(ctx, j.key, 0).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return text, err
}

func (j redisJournal) readEntries(ctx context.Context, count int, each func([]byte) error) error {
	for first := 1; first <= count; first += entriesPerCommand {
		entries, err := j.readRange(ctx, first, min(count, first+entriesPerCommand-1))
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if err := each(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j redisJournal) readRange(ctx context.Context, first, last int) (entries [][]byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	err = j.client.LRange(ctx, j.key, int64(first), int64(last)).ScanSlice(&entries)
	return entries, err
}

func (j redisJournal) setAside(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return renameScript.Run(ctx, j.client, []string{j.key, j.key + ".imported"}).Err()
}
