package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/redisconn"
)

// redisClaim is a replica's note in Redis of which database it uses.
type redisClaim struct {
	client    redis.UniversalClient
	keyPrefix string
	// contestedSince is when another database's claim was first seen, while it lasts.
	contestedSince time.Time
}

// errOtherDatabaseStays is [redisconn.ErrOtherDatabase] once the other claim has been
// renewed. Until then it may be that of replicas that have just stopped.
var errOtherDatabaseStays = fmt.Errorf("%w; give all of them one --database-url, or this one its own --redis-key-prefix", redisconn.ErrOtherDatabase)

// renew makes the claim, or renews it.
func (c *redisClaim) renew(ctx context.Context, databaseID string) error {
	err := redisconn.Claim(ctx, c.client, c.keyPrefix, databaseID)
	switch {
	case !errors.Is(err, redisconn.ErrOtherDatabase):
		c.contestedSince = time.Time{}
	case c.contestedSince.IsZero():
		c.contestedSince = time.Now()
	case time.Since(c.contestedSince) > redisconn.ClaimTime+retryInterval:
		return errOtherDatabaseStays
	}
	return err
}
