package redisstore

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// BenchmarkScript reports Redis's CPU time for each call of a batch of 64.
func BenchmarkScript(b *testing.B) {
	const size = 64
	for name, keyCounts := range map[string][]int{"hot": {1}, "one": {10_000}, "three": {10_000, 10_000, 1}} {
		b.Run(name, func(b *testing.B) {
			server := rig.StartRedis(b)
			store := New(server.Client, Options{})
			defer store.Close()
			rig.Must(b, store.Check(b.Context()))
			cpu := func() float64 { return server.Stat("used_cpu_sys") + server.Stat("used_cpu_user") }
			before := cpu()
			for b.Loop() {
				calls := make([]*call, size)
				for i := range calls {
					calls[i] = &call{}
					for n, count := range keyCounts {
						calls[i].charges = append(calls[i].charges, ratelimit.Charge{
							Key: fmt.Sprintf("{%020d}%d", rand.IntN(count), n), Limit: ratelimit.Limit{Size: 1e9, PerSecond: 1e-3}, Cost: 1,
						})
					}
				}
				sent := newPacker().pack(calls, 0)
				sent.spansTags, sent.connection = true, store.endpoint.connection.Load()
				store.send(b.Context(), []*batch{sent})
				rig.Must(b, sent.replay())
			}
			b.ReportMetric((cpu()-before)*1e6/float64(b.N*size), "redis-µs/call")
		})
	}
}
