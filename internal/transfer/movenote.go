package transfer

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
)

// MoveNote records that the usage of earlier formats has been moved.
type MoveNote interface {
	isSet(ctx context.Context) (bool, error)
	set(ctx context.Context) error
}

// NoteInDatabase returns a note that outlasts Redis's data.
func NoteInDatabase(db *database.DB) MoveNote { return databaseNote{db} }

type databaseNote struct{ db *database.DB }

func (n databaseNote) isSet(ctx context.Context) (isSet bool, err error) {
	err = n.db.Scan(ctx, "SELECT usage_moved FROM tollgate_database", nil, &isSet)
	return isSet, err
}

func (n databaseNote) set(ctx context.Context) error {
	return n.db.Exec(ctx, "UPDATE tollgate_database SET usage_moved = TRUE")
}

// NoteInRedis returns the note of replicas that have no database.
func NoteInRedis(client redis.UniversalClient, prefix string) MoveNote {
	return redisNote{client, prefix + "tg1:moved"}
}

type redisNote struct {
	client redis.UniversalClient
	key    string
}

func (n redisNote) isSet(ctx context.Context) (bool, error) {
	found, err := n.client.Exists(ctx, n.key).Result()
	return found > 0, err
}

func (n redisNote) set(ctx context.Context) error { return n.client.Set(ctx, n.key, "1", 0).Err() }
