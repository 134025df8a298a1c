package redisstore

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// BenchmarkScript reports Redis's CPU time for each of 64 calls that share a round trip.
func BenchmarkScript(b *testing.B) {
	const size = 64
	bucket := ratelimit.Limit{Size: 1e9, PerSecond: 1e-3}
	month := ratelimit.Limit{Algorithm: ratelimit.FixedWindow, Size: 1e9, Window: ratelimit.Window{Unit: ratelimit.Month, Count: 1, StartDay: 1}}
	charge := func(clients int, name string, limit ratelimit.Limit) ratelimit.Charge {
		return ratelimit.Charge{Key: fmt.Sprintf("{%020d}%s", rand.IntN(clients), name), Limit: limit, Cost: 1}
	}
	one := func() []ratelimit.Charge { return []ratelimit.Charge{charge(10_000, "b", bucket)} }
	plan := func() []ratelimit.Charge {
		first := charge(10_000, "b", bucket)
		return []ratelimit.Charge{first, {Key: first.Key + "f1M", Limit: month, Cost: 1}}
	}
	sliding := func() []ratelimit.Charge {
		minute := ratelimit.Window{Unit: ratelimit.Minute, Count: 1}
		return []ratelimit.Charge{charge(10_000, "s60", ratelimit.Limit{Algorithm: ratelimit.SlidingWindow, Size: 1e9, Window: minute})}
	}
	wholePlan := func(overdraft ratelimit.Overdraft) func() []ratelimit.Charge {
		return func() []ratelimit.Charge {
			account := charge(1000, "u", bucket).Key
			quota := &ratelimit.Quota{Terms: ratelimit.Terms{Size: 1e9, MaxOverage: 1e6, TakesCredit: true}}
			return []ratelimit.Charge{
				{Key: account + "/b", SharedKey: account, Limit: bucket, Cost: 1},
				{Key: account + "/s60", SharedKey: account, Limit: sliding()[0].Limit, Cost: 1},
				{Key: account + "/q", SharedKey: account, Limit: month, Cost: 1, Quota: quota, Overdraft: overdraft},
				charge(1000, "b", bucket),
			}
		}
	}
	withBudgetAndUser := func() []ratelimit.Charge {
		plan := wholePlan(ratelimit.NoOverdraft)()
		budget, user := plan[0].SharedKey+"@", plan[0].SharedKey+"+"
		minute := ratelimit.Limit{Algorithm: ratelimit.FixedWindow, Size: 1e9, Window: plan[1].Limit.Window}
		return append(plan,
			ratelimit.Charge{Key: budget + "/q", SharedKey: budget, Limit: month, Cost: 1, Quota: &ratelimit.Quota{Terms: ratelimit.Terms{Size: 1e9}}},
			ratelimit.Charge{Key: user + "/f60", SharedKey: user, Limit: minute, Cost: 1})
	}
	// A hold, with the two charges that its report would have.
	holdAndReport := func() []ratelimit.Charge {
		cost := wholePlan(ratelimit.AlwaysOverdraw)()[2]
		hold := cost
		hold.Reserve, hold.Limit.Lease = true, time.Minute
		return []ratelimit.Charge{hold, hold.Undo(ratelimit.Result{At: ratelimit.TimeOf(time.Now())}), cost}
	}
	for _, c := range []struct {
		name string
		// perScript is how many calls share a script.
		perScript int
		request   func() []ratelimit.Charge
	}{
		{"hot", size, func() []ratelimit.Charge { return []ratelimit.Charge{charge(1, "b", bucket)} }},
		{"one", size, one},
		{"three", size, func() []ratelimit.Charge { return append(one(), charge(10_000, "c", bucket), charge(1, "d", bucket)) }},
		{"plan", size, plan},
		{"whole plan", size, wholePlan(ratelimit.NoOverdraft)},
		{"whole plan, with a budget and a user", size, withBudgetAndUser},
		{"whole plan, off the fast path", size, wholePlan(ratelimit.AlwaysOverdraw)},
		{"whole plan, 1 in 32 off it", size, func() []ratelimit.Charge { return wholePlan(ratelimit.Overdraft(flagByte(rand.IntN(32) == 0)))() }},
		{"whole plan, alone", 1, wholePlan(ratelimit.NoOverdraft)},
		{"hold and report", 4, holdAndReport},
		{"one, alone", 1, one},
		{"plan, alone", 1, plan},
		{"sliding", size, sliding},
		{"sliding, alone", 1, sliding},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := rig.StartRedis(b)
			store := New(server.Client, Options{Timeout: time.Minute})
			defer store.Close()
			rig.Must(b, store.Check(b.Context()))
			for range 200 { // so that most usages exist
				var charges []ratelimit.Charge
				for range size {
					charges = append(charges, c.request()...)
				}
				_, err := store.Spend(b.Context(), charges)
				rig.Must(b, err)
			}
			cpu := func() float64 { return server.Stat("used_cpu_sys") + server.Stat("used_cpu_user") }
			before, p, r := cpu(), newPacker(), new(replayer)
			for b.Loop() {
				batches := make([]*batch, size/c.perScript)
				for n := range batches {
					calls := make([]*call, c.perScript)
					for i := range calls {
						calls[i] = &call{charges: c.request()}
					}
					batches[n] = p.pack(calls, givenTimes{})
					batches[n].spansTags, batches[n].connection = true, store.endpoint.connection.Load()
				}
				store.send(b.Context(), batches, nil)
				for _, sent := range batches {
					rig.Must(b, r.replay(sent))
				}
			}
			b.ReportMetric((cpu()-before)*1e6/float64(b.N*size), "redis-µs/call")
		})
	}
}

// BenchmarkSpend makes calls of two charges, 32 at a time on each core.
func BenchmarkSpend(b *testing.B) {
	store := New(rig.StartRedis(b).Client, Options{Timeout: time.Minute})
	defer store.Close()
	rig.Must(b, store.Check(b.Context()))
	limit := ratelimit.Limit{Size: 1e9, PerSecond: 1e-3}
	b.ReportAllocs()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		charges := []ratelimit.Charge{{Key: fmt.Sprint(rand.Int()), Limit: limit, Cost: 1}, {Key: "shared", Limit: limit, Cost: 1}}
		for pb.Next() {
			if _, err := store.Spend(b.Context(), charges); err != nil {
				b.Error(err)
			}
		}
	})
}
