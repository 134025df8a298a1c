package redisstore

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/internal/step"
)

// Format 1 is the previous storage format. It had a key for each bucket, and one
// for each further window of the same algorithm and length. The script takes their
// usage over at a client's next call; see lua/format1.lua. That costs Redis a
// look-up for each such key, so it stops once a scan finds none left.

// format1Keys are the keys of format 1 that may hold a batch's usage.
type format1Keys struct {
	keys []string
	// packed is the script's second argument. For each run of keys, it has the
	// number of the key that replaces them, their count, and for buckets the header.
	packed []byte
}

func format1KeysOf(firstCharges []*ratelimit.Charge) (old format1Keys) {
	for i, c := range firstCharges {
		if c.SharedKey != "" || c.Group == nil || len(c.Group.Format1Names) == 0 {
			continue
		}
		old.keys = append(old.keys, format1KeysBeside(c.Key, c.Group)...)
		var header []byte
		if c.Limit.IsBucket() {
			header = step.AppendHeader(make([]byte, 0, 128), c)
		}
		old.packed = appendNumbers(old.packed, uint16(i+1), uint16(len(c.Group.Format1Names)), uint16(len(header)))
		old.packed = append(old.packed, header...)
	}
	return old
}

// format1KeysBeside returns the keys that format 1 had for the usage under a key of format 2. The group may be nil.
func format1KeysBeside(key string, group *ratelimit.Group) (keys []string) {
	if group == nil {
		return nil
	}
	// The key tells whether the usage is a shadow limit's. A Shadow charge may also read an enforced one.
	nameAt := strings.IndexByte(key, '}') + 1
	keyStart := key[:nameAt]
	if strings.HasPrefix(key[nameAt:], "~") {
		keyStart += "~"
	}
	for _, name := range group.Format1Names {
		keys = append(keys, keyStart+name)
	}
	return keys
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

// ReadsFormat1 reports whether calls still look for usage in format 1. They do not
// behind one address where a script may not span hash tags, since format 1 did not work there.
func (s *Store) ReadsFormat1() bool { return s.format1.Load() && !s.endpoint.mustSplit.Load() }

// watchFormat1 scans Redis from time to time, until no key of format 1 is left.
// If Redis refuses to scan, calls go on looking for them.
func (s *Store) watchFormat1() {
	for interval := firstScanInterval; ; interval = min(2*interval, longestScanInterval) {
		err := s.scanAll()
		if err == nil {
			s.format1.Store(false)
			return
		}
		if !s.sleep(interval) {
			return
		}
	}
}

// scanAll fails if any server has a key of format 1, or cannot tell.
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
