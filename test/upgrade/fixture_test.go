package upgrade

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/accounts/usages"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const (
	fixturePath = "testdata/format1.jsonl"
	rulesPath   = "testdata/rules.yaml"
	domain      = "api"
)

// fixture is what the old binary left in Redis, and what it said of that.
type fixture struct {
	time    time.Time
	keys    []storedKey
	reports []report
}

// fixtureLine is one line of the file. One of its fields is set.
type fixtureLine struct {
	Time   time.Time  `json:"time,omitzero"`
	Key    *storedKey `json:"key,omitempty"`
	Report *report    `json:"report,omitempty"`
}

// storedKey is a key in Redis: a usage with its expiry, or the list of accounts.
type storedKey struct {
	Name    string     `json:"name"`
	Value   hexBytes   `json:"value,omitempty"`
	Expires time.Time  `json:"expires,omitzero"`
	List    []hexBytes `json:"list,omitempty"`
}

// report is what the old binary's admin API said of one descriptor.
type report struct {
	Case       string              `json:"case"`
	Descriptor string              `json:"descriptor"`
	Limits     []usages.LimitUsage `json:"limits"`
}

type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// readFixture returns the fixture, moved into the future. Redis expires keys by
// its real clock, so a store whose test clock is in the past could keep none.
func readFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{}
	for text := range strings.Lines(rig.Read(t, fixturePath)) {
		var line fixtureLine
		rig.Must(t, json.Unmarshal([]byte(text), &line))
		switch {
		case line.Key != nil:
			f.keys = append(f.keys, *line.Key)
		case line.Report != nil:
			f.reports = append(f.reports, *line.Report)
		default:
			f.time = line.Time
		}
	}
	// Four years later, the date, the time of day and the months' lengths are the same.
	future := f.time
	for future.Before(time.Now().AddDate(1, 0, 0)) {
		future = future.AddDate(4, 0, 0)
	}
	f.shift(future.Sub(f.time))
	return f
}

// shift adds the same duration to every time of a usage.
func (f *fixture) shift(by time.Duration) {
	f.time = f.time.Add(by)
	for i := range f.keys {
		key := &f.keys[i]
		if key.List != nil {
			continue
		}
		key.Expires = key.Expires.Add(by)
		// A value begins with its time, as seven bytes of microseconds.
		head := binary.BigEndian.Uint64(key.Value)
		binary.BigEndian.PutUint64(key.Value, head+uint64(by.Microseconds())<<8)
	}
	for _, r := range f.reports {
		for i := range r.Limits {
			if l := &r.Limits[i]; !l.Unlimited {
				l.ResetAt = l.ResetAt.Add(by)
			}
		}
	}
}

// load puts the keys in Redis.
func (f *fixture) load(t *testing.T, client redis.UniversalClient, prefix string) {
	t.Helper()
	for _, key := range f.keys {
		name := prefix + key.Name
		for _, item := range key.List {
			rig.Must(t, client.RPush(t.Context(), name, []byte(item)).Err())
		}
		if key.List == nil {
			// As in Tollgate's scripts, the first key is the one that a proxy routes by.
			const script = "return redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])"
			keys := []string{name[:strings.IndexByte(name, '}')+1], name}
			rig.Must(t, client.Eval(t.Context(), script, keys, []byte(key.Value), time.Until(key.Expires).Milliseconds()).Err())
		}
	}
}
