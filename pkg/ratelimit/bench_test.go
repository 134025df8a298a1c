package ratelimit_test

import (
	"strconv"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
)

// BenchmarkSpend admits requests of a bucket and a quota, from 1,000 clients in turn.
func BenchmarkSpend(b *testing.B) {
	requests := make([][]ratelimit.Charge, 1000)
	for i := range requests {
		client := strconv.Itoa(i)
		requests[i] = []ratelimit.Charge{bucket(client+"b", 1e9, 1), quota(client+"q", 1e9, 1)}
	}
	run := func(b *testing.B, store ratelimit.Store) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, err := store.Spend(b.Context(), requests[i%len(requests)]); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.Run("memory", func(b *testing.B) { run(b, ratelimit.NewMemory(ratelimit.MemoryOptions{})) })
	b.Run("wrapped", func(b *testing.B) {
		refusals := ratelimit.NewRefusals(ratelimit.NewMemory(ratelimit.MemoryOptions{}), ratelimit.RefusalsOptions{})
		run(b, ratelimit.NewFallback(refusals, ratelimit.FallbackOptions{}))
	})
}
