package redisconn

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// ClaimTime is how long a claim outlasts the last replica that renewed it.
const ClaimTime = 3 * time.Second

// ErrOtherDatabase means that running replicas use this Redis with another database.
var ErrOtherDatabase = errors.New("other replicas use this Redis with another database")

var claimScript = redis.NewScript(`
local ours, lifetime = ARGV[1], ARGV[2]
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ours then
  return 0
end
if ours ~= '' then
  redis.call('SET', KEYS[1], ours, 'PX', lifetime)
end
return 1`)

// Claim notes in Redis which database its replicas use, or fails with
// [ErrOtherDatabase]. Replicas with different accounts would spend each other's
// usage. A replica with no database passes "", which only looks.
func Claim(ctx context.Context, client redis.UniversalClient, prefix, databaseID string) error {
	ctx, cancel := context.WithTimeout(ctx, ClaimTime/2)
	defer cancel()
	ours, err := claimScript.Run(ctx, client, []string{prefix + "tg1:database"}, databaseID, ClaimTime.Milliseconds()).Bool()
	if err == nil && !ours {
		return ErrOtherDatabase
	}
	return err
}
