package format1_test

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/transfer/format1"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// No bucket of these rules drains a whole cost during a test.
const clientRules = `
domain: api
descriptors:
  - key: tokens
    rate_limit: [{name: a, capacity: 10, refill_rate: 1/day}, {name: b, capacity: 100, refill_rate: 2/day}]
  - {key: leaky, rate_limit: {capacity: 10, leak_rate: 5/day}}
  - key: leaky_first
    rate_limit: [{name: c, capacity: 10, leak_rate: 3/day}, {name: d, capacity: 100, refill_rate: 4/day}]
  - key: leaky_last
    rate_limit: [{name: e, capacity: 10, refill_rate: 6/day}, {name: f, capacity: 100, leak_rate: 7/day}]
`

// oldBucket is a bucket of format 1: its name, what it has used, and how much drains in a day.
type oldBucket struct {
	name         string
	used, perDay int64
}

func (b oldBucket) store(t *testing.T, server *rig.Redis, tag string) {
	at := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMicro()))
	used := binary.BigEndian.AppendUint64(nil, uint64(b.used*1e6))
	lifetime := time.Duration(b.used) * 24 * time.Hour / time.Duration(b.perDay)
	rig.Must(t, server.Client.Set(t.Context(), "tg1:"+tag+b.name, slices.Concat(at[1:], used[3:]), lifetime).Err())
}

func TestEachBucketOfAClientKeepsItsOwnLevel(t *testing.T) {
	t.Parallel()
	server, rules := rig.StartRedis(t), loadRules(t, clientRules)
	store := redisstore.New(server.Client, redisstore.Options{Timeout: time.Minute})
	t.Cleanup(store.Close)
	converter := format1.NewConverter(server.Client, "", rules)

	for i, c := range []struct {
		rule   string
		stored []oldBucket
		want   []uint64
	}{
		{"tokens", []oldBucket{{"t", 3, 1}, {"t.1", 50, 2}}, []uint64{3, 50}},
		{"tokens", []oldBucket{{"t.1", 50, 2}}, []uint64{0, 50}},
		{"leaky", []oldBucket{{"l", 4, 5}}, []uint64{4}},
		{"leaky_first", []oldBucket{{"l", 4, 3}, {"t", 60, 4}}, []uint64{4, 60}},
		{"leaky_first", []oldBucket{{"t", 60, 4}}, []uint64{0, 60}},
		{"leaky_last", []oldBucket{{"t", 5, 6}, {"l", 70, 7}}, []uint64{5, 70}},
		{"leaky_last", []oldBucket{{"l", 70, 7}}, []uint64{0, 70}},
	} {
		match := rules.Domain("api").MatchDescriptor([]descriptors.Entry{{Key: c.rule, Value: strconv.Itoa(i)}}, nil)[0]
		var reads []ratelimit.Charge
		for _, l := range match.Limits {
			reads = append(reads, match.Charge(l))
		}
		for _, b := range c.stored {
			b.store(t, server, strings.TrimSuffix(reads[0].Key, "b"))
		}

		usages, err := converter.Scan(t.Context())
		rig.Must(t, err)
		// The old keys of the cases before are still there, and are not converted again.
		written, err := converter.Convert(t.Context(), usages)
		rig.Must(t, err)
		results, err := store.Spend(t.Context(), reads)
		rig.Must(t, err)
		var got []uint64
		for _, result := range results {
			got = append(got, result.Used)
		}
		if written != 1 || !slices.Equal(got, c.want) {
			t.Errorf("%s with %v: %d were written, and it has used %v, want %v", c.rule, c.stored, written, got, c.want)
		}
	}
}

func TestAScanFindsOnlyTheKeysOfFormat1UnderItsPrefix(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	server.Do("EVAL", "for i = 1, 10000 do redis.call('SET', 'tg1:{' .. i .. '}b', 'usage') end return 1", "0")
	isOld := map[string]bool{
		"t": true, "l": true, "t.1": true, "~t": true, "t:tokens": true, "l.2:tokens": true,
		"f1M.1": true, "s60.1": true, "~f86400.12:tokens": true,
		"b": false, "~b": false, "b:t": false, "f1M": false, "s60": false, "f60:v1.1": false, ":journal": false, "u": false, "c": false,
	}
	prefixOf := func(name string) string { return "[" + name + "]*:" }
	for name := range isOld {
		server.Do("SET", prefixOf(name)+"tg1:{owner}"+name, "usage")
	}
	findsAny := func(prefix string) bool {
		usages, err := format1.NewConverter(server.Client, prefix, &descriptors.Rules{}).Scan(t.Context())
		rig.Must(t, err)
		return len(usages) > 0
	}
	for name, want := range isOld {
		if got := findsAny(prefixOf(name)); got != want {
			t.Errorf("the key %q is found: %v", name, got)
		}
	}
	if findsAny("") {
		t.Error("keys under other prefixes are found")
	}
}
