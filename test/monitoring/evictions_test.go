package monitoring

import (
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func TestEvictionIsSaidAtTheStartAndCounted(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, "--maxmemory-policy", "volatile-lru")
	replica := rig.StartTollgate(t, "--redis-url", redis.URL())
	replica.WaitForLog("set maxmemory-policy to noeviction")

	redis.Do("SET", "key", "value", "EX", "600")
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	redis.Do("CONFIG", "SET", "maxmemory", "0")
	evicted := redis.Stat("evicted_keys")
	rig.Eventually(t, "the evictions are counted", func() bool {
		return evicted > 0 && replica.Metric("tollgate_redis_evicted_keys_total") == evicted
	})
}
