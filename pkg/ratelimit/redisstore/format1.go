package redisstore

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// Format 1 had a key for each bucket, and one for each further window of the
// same algorithm and length. The script takes their usage over at a client's
// next call; see lua/format1.lua. That costs Redis a look-up for each such key,
// so it stops once a scan finds none left.

// format1Keys are the keys of format 1 that may hold a batch's usage.
type format1Keys struct {
	keys []string
	// owners is the script's second argument. For each run of keys, it has the
	// number of the key that replaces them, their count, and for buckets the header.
	owners []byte
}

func format1KeysOf(firsts []*ratelimit.Charge) (old format1Keys) {
	for i, c := range firsts {
		if c.Group == nil || len(c.Group.Format1Names) == 0 {
			continue
		}
		start := c.Key[:strings.IndexByte(c.Key, '}')+1]
		if c.Shadow {
			start += "~"
		}
		for _, name := range c.Group.Format1Names {
			old.keys = append(old.keys, start+name)
		}
		var header []byte
		if c.Limit.IsBucket() {
			header = c.AppendHeader(make([]byte, 0, 128))
		}
		old.owners = appendNumbers(old.owners, uint16(i+1), uint16(len(c.Group.Format1Names)), uint16(len(header)))
		old.owners = append(old.owners, header...)
	}
	return old
}

// format1Key matches, after the prefix, the keys that only format 1 has.
var format1Key = regexp.MustCompile(`^\{[^}]+\}~?([tl]($|[.:])|[fs]\d+M?\.)`)

const (
	// A scan asks for scanKeys at a time and then pauses, to take little of Redis's time.
	scanKeys  = 1000
	scanPause = 10 * time.Millisecond
	// The pause between two scans doubles from the first to the longest.
	firstScanInterval   = 100 * time.Millisecond
	longestScanInterval = time.Hour
)

var errFormat1 = errors.New("keys of format 1 are left")

// ReadsFormat1 reports whether calls still look for usage in format 1. That
// could not be used on one address where a script may not span hash tags.
func (s *Store) ReadsFormat1() bool { return s.format1.Load() && !s.endpoint.split.Load() }

// watchFormat1 scans Redis from time to time, until no key of format 1 is left.
// If Redis refuses to scan, calls go on looking for them.
func (s *Store) watchFormat1() {
	for interval := firstScanInterval; s.scanAll() != nil; interval = min(2*interval, longestScanInterval) {
		if !s.sleep(interval) {
			return
		}
	}
	s.format1.Store(false)
}

func (s *Store) scanAll() error {
	if s.cluster == nil && s.Split() {
		return errMustSplit // a proxy may hang up on SCAN, or scan only one node
	}
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(s.ctx, func(ctx context.Context, master *redis.Client) error { return s.scan(ctx, master) })
	}
	return s.scan(s.ctx, s.client)
}

// scan fails if a server has a key of format 1, or cannot tell.
func (s *Store) scan(ctx context.Context, server redis.Cmdable) error {
	for cursor := uint64(0); ; {
		keys, next, err := server.Scan(ctx, cursor, "*"+keyPrefix+"{*", scanKeys).Result()
		if err != nil {
			return err
		}
		for _, key := range keys {
			if rest, ours := strings.CutPrefix(key, s.prefix); ours && format1Key.MatchString(rest) {
				return errFormat1
			}
		}
		if next == 0 {
			return nil
		}
		cursor = next
		time.Sleep(scanPause)
	}
}
