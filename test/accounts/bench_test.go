package accounts_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// onEachEngine runs a benchmark with a function that makes empty databases.
func onEachEngine(b *testing.B, run func(b *testing.B, newDatabase func() string)) {
	b.Run("SQLite", func(b *testing.B) {
		run(b, func() string { return "sqlite:" + filepath.Join(b.TempDir(), "tollgate.db") })
	})
	b.Run("PostgreSQL", func(b *testing.B) {
		server := rig.StartPostgres(b, "fsync=on")
		run(b, func() string { return server.NewDatabase(b) })
	})
}

// loaded is a replica that has started on a database with some keys.
type loaded struct {
	*rig.Tollgate
	keys       int
	caller     *rig.Caller
	importTime time.Duration
	// importMiB is the peak memory of the replica that imported.
	importMiB float64
	startTime time.Duration
}

func timed(run func()) time.Duration {
	began := time.Now()
	run()
	return time.Since(began)
}

func startWithKeys(b *testing.B, databaseURL string, keys int) *loaded {
	args := []string{rules(b), "--redis-url", rig.StartRedis(b).URL(), "--database-url", databaseURL}
	l, importer, file := &loaded{keys: keys}, rig.StartTollgate(b, args...), rig.NumberedAccounts("bulk", keys)
	l.importTime = timed(func() { admin(b, importer, "POST", "/import", file) })
	l.importMiB = importer.PeakMemory()
	importer.Kill()

	l.startTime = timed(func() { l.Tollgate = rig.StartTollgate(b, args...) })
	l.caller = rig.Dial(b, l.GRPCAddr)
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
// are loaded in turn, so that whatever else the machine does hits both.
func BenchmarkMillionKeys(b *testing.B) {
	onEachEngine(b, func(b *testing.B, newDatabase func() string) {
		few, many := startWithKeys(b, newDatabase(), 100), startWithKeys(b, newDatabase(), 1_000_000)
		readyMiB := many.PeakMemory()
		more := strings.NewReplacer("customer-", "newcomer-", "key-", "new-").Replace(rig.NumberedAccounts("bulk", 600))
		moreTime := timed(func() { admin(b, many.Tollgate, "POST", "/import", more) })
		k := newKey(b, many.Tollgate, "acme", "bulk")
		revokeTime := timed(func() { admin(b, many.Tollgate, "DELETE", "/keys/"+k.ID, "") })

		var ratios []float64
		for b.Loop() {
			fewRate := few.decide(b)
			ratios = append(ratios, many.decide(b)/fewRate)
		}
		slices.Sort(ratios)
		for unit, value := range map[string]float64{
			"import-s": many.importTime.Seconds(), "import-MiB": many.importMiB, "600-more-s": moreTime.Seconds(),
			"ready-s": many.startTime.Seconds(), "ready-MiB": readyMiB, "peak-MiB": many.PeakMemory(),
			"revoke-s": revokeTime.Seconds(), "speed-%": 100 * ratios[len(ratios)/2],
		} {
			b.ReportMetric(value, unit)
		}
	})
}

// BenchmarkNewKeyOnAnotherReplica times a key from its creation on one replica
// until it passes an Envoy that asks only the other.
func BenchmarkNewKeyOnAnotherReplica(b *testing.B) {
	onEachEngine(b, func(b *testing.B, newDatabase func() string) {
		args := []string{rules(b), "--redis-url", rig.StartRedis(b).URL(), "--database-url", newDatabase()}
		one, other := rig.StartTollgate(b, args...), rig.StartTollgate(b, args...)
		envoy := rig.StartGateway(b, rig.Bootstrap(b), one.HTTPAddr, other)
		var slowest time.Duration
		for b.Loop() {
			slowest = max(slowest, timed(func() {
				k := newKey(b, one, "acme", "bulk")
				rig.Eventually(b, "the key works", func() bool { return envoy.Get("/healthcheck", "x-api-key", k.Key).Status == 200 })
			}))
		}
		b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	})
}
