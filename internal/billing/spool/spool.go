// Package spool has the two places in which a replica can leave its last totals
// for the ledger, if it stops while the database is away: Redis, and a folder.
package spool

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/redis/go-redis/v9"
)

// Redis keeps items in a sorted set that does not expire. Any replica can drain it.
type Redis struct {
	Client    redis.UniversalClient
	KeyPrefix string
}

func (Redis) String() string { return "Redis" }

func (r Redis) key(databaseID string) string { return r.KeyPrefix + "tg1:spool:" + databaseID }

// Put adds an item. Its random score lets it be removed without sending it again.
func (r Redis) Put(ctx context.Context, databaseID string, item []byte) error {
	return r.Client.ZAdd(ctx, r.key(databaseID), redis.Z{Score: float64(mathrand.Int64N(1 << 53)), Member: item}).Err()
}

// Drain passes each item to a function, and removes it if that succeeds.
func (r Redis) Drain(ctx context.Context, databaseID string, each func([]byte) error) error {
	for {
		first, err := r.Client.ZRangeWithScores(ctx, r.key(databaseID), 0, 0).Result()
		if err != nil || len(first) == 0 {
			return err
		}
		item, _ := first[0].Member.(string)
		if err := each([]byte(item)); err != nil {
			return err
		}
		score := strconv.FormatFloat(first[0].Score, 'f', -1, 64)
		if err := r.Client.ZRemRangeByScore(ctx, r.key(databaseID), score, score).Err(); err != nil {
			return err
		}
	}
}

// Folder is the path of a folder that keeps each item in a file. Only a replica with that folder can drain it.
type Folder string

func (f Folder) String() string { return string(f) }

// Put adds an item. It returns once the file is on the disk, whole.
func (f Folder) Put(_ context.Context, databaseID string, item []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(string(f), databaseID+"-"+rand.Text()), item, 0o600)
}

// Drain passes each item to a function, and removes it if that succeeds.
func (f Folder) Drain(_ context.Context, databaseID string, each func([]byte) error) error {
	files, err := os.ReadDir(string(f))
	for _, file := range files {
		if strings.HasPrefix(file.Name(), databaseID+"-") {
			err = errors.Join(err, unlessAbsent(drainFile(filepath.Join(string(f), file.Name()), each)))
		}
	}
	return unlessAbsent(err)
}

func drainFile(path string, each func([]byte) error) error {
	item, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := each(item); err != nil {
		return err
	}
	return os.Remove(path)
}

// unlessAbsent drops the error for a folder that was never made, or a file that another replica has drained.
func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
