package accounts_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// loaded is a replica that has started on a Redis with some keys.
type loaded struct {
	*rig.Tollgate
	keys        int
	caller      *rig.Caller
	redisMiB    float64
	importTime  time.Duration
	startTime   time.Duration
	slowestCall time.Duration
}

func startWithKeys(b *testing.B, keys int) *loaded {
	redis := rig.StartRedis(b, "--slowlog-log-slower-than", "100", "--slowlog-max-len", "100000")
	args := []string{rules(b), "--redis-url", redis.URL()}
	l, importer, file := &loaded{keys: keys}, rig.StartTollgate(b, args...), rig.NumberedAccounts("bulk", keys)
	began := time.Now()
	admin(b, importer, "POST", "/import", file)
	l.importTime, l.redisMiB = time.Since(began), redis.Stat("used_memory")/(1<<20)
	importer.Kill()

	began = time.Now()
	l.Tollgate = rig.StartTollgate(b, args...)
	l.startTime, l.caller = time.Since(began), rig.Dial(b, l.GRPCAddr)
	for _, call := range redis.Client.SlowLogGet(b.Context(), -1).Val() {
		l.slowestCall = max(l.slowestCall, call.Duration)
	}
	return l
}

// decide returns the calls a second with which keys drawn from all are decided.
func (l *loaded) decide(b *testing.B) float64 {
	const callers, calls = 64, 800
	began := time.Now()
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for range calls {
				response, err := l.caller.ShouldRateLimit(b.Context(), rig.Request("api", "api_key="+rig.NumberedKey(rand.IntN(l.keys))))
				if err != nil || !rig.Admitted(response) {
					b.Errorf("got %v, %v", response, err)
					return
				}
			}
		})
	}
	group.Wait()
	return callers * calls / time.Since(began).Seconds()
}

// BenchmarkMillionKeys gives each key an account of its own. The two replicas
// take turns, so that whatever else the machine does hits both.
func BenchmarkMillionKeys(b *testing.B) {
	few, many := startWithKeys(b, 100), startWithKeys(b, 1_000_000)
	readyMiB := many.PeakMemory()
	var fewRates, manyRates, ratios []float64
	for b.Loop() {
		fewRate, manyRate := few.decide(b), many.decide(b)
		fewRates, manyRates, ratios = append(fewRates, fewRate), append(manyRates, manyRate), append(ratios, manyRate/fewRate)
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for unit, value := range map[string]float64{
		"import-s": many.importTime.Seconds(), "ready-s": many.startTime.Seconds(), "ready-MiB": readyMiB, "peak-MiB": many.PeakMemory(),
		"redis-MiB": many.redisMiB, "slowest-redis-ms": many.slowestCall.Seconds() * 1000,
		"calls/s@100": median(fewRates), "calls/s@1M": median(manyRates), "speed-%": 100 * median(ratios),
	} {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkNewKeyOnAnotherReplica times a key from its creation on one replica
// until it passes an Envoy that asks only the other.
func BenchmarkNewKeyOnAnotherReplica(b *testing.B) {
	args := []string{rules(b), "--redis-url", rig.StartRedis(b).URL()}
	one, other := rig.StartTollgate(b, args...), rig.StartTollgate(b, args...)
	envoy := rig.StartGateway(b, rig.Bootstrap(b), one.HTTPAddr, other)
	var slowest time.Duration
	for b.Loop() {
		began, k := time.Now(), newKey(b, one, "acme", "bulk")
		rig.Eventually(b, "the key works", func() bool { return envoy.Get("/healthcheck", "x-api-key", k.Key).Status == 200 })
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}
