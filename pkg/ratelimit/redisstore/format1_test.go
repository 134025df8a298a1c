package redisstore_test

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/redisstore"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit/storetest"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// format1Count returns a window's value: its end in 7 bytes, and its count in millionths in 5.
func format1Count(end time.Time, used uint64) []byte {
	endBytes := binary.BigEndian.AppendUint64(nil, uint64(end.UnixMicro()))
	usedBytes := binary.BigEndian.AppendUint64(nil, used*1e6)
	return append(endBytes[1:], usedBytes[3:]...)
}

func TestReadsFindUsageInFormat1(t *testing.T) {
	t.Parallel()
	readFormat1(t, rig.StartRedis(t).Client)
}

// readFormat1 gives each of 300 owners a count of 40 under an old key.
func readFormat1(t *testing.T, client redis.UniversalClient) {
	daily, err := ratelimit.NewFixedWindow(100, 1, ratelimit.Day)
	rig.Must(t, err)
	group := &ratelimit.Group{Format1Names: []string{"f86400.1"}}
	oldValue := format1Count(storetest.Start.Add(24*time.Hour), 40)
	reads := make([]ratelimit.Charge, 300)
	for i := range reads {
		reads[i] = ratelimit.Charge{Key: fmt.Sprintf("{%d}f86400", i), Limit: daily, Group: group, Shadow: true}
		rig.Must(t, client.Set(t.Context(), "tg1:"+reads[i].Key+".1", oldValue, 0).Err())
	}
	store := open(t, client, redisstore.Options{Format1: true, Clock: storetest.NewClock().Now})

	for i, read := range storetest.Spend(t.Context(), t, store, reads...) {
		if read.Used != 40 {
			t.Fatalf("owner %d has used %d, want 40", i, read.Used)
		}
	}
}
