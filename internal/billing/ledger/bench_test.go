package ledger

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/engine"
	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
	"github.com/tollgate-rls/tollgate/pkg/descriptors/ruleyaml"
	"github.com/tollgate-rls/tollgate/pkg/ratelimit"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// busySecond returns one second's totals of 10,000 accounts with a paid quota.
func busySecond() *totals {
	now, all := ratelimit.TimeOf(time.Now()), &totals{}
	var month ratelimit.Span
	month.Start, month.Until = ratelimit.WindowAt(calendar{inUTC}.month(), now)
	for n := range 10_000 {
		all.merge(&total{
			key:  totalKey{Domain: "api", Account: rig.NumberedAccount(n), Scope: "default", KeyID: fmt.Sprintf("%012x", n*7919), Hour: startOf(hour, now)},
			tier: "pro", sums: Sums{Requests: 3, Cost: 3},
			quotas: []quotaTotal{{kind: 1, Entry: ratelimit.Entry{Span: month, Added: ratelimit.Parts{Included: 3}}}},
		})
	}
	return all
}

func BenchmarkEncode(b *testing.B) {
	for all := busySecond(); b.Loop(); {
		all.encode()
	}
}

// BenchmarkTakeBatch adds a batch to the totals of the one before, as a roll-up does.
func BenchmarkTakeBatch(b *testing.B) {
	all := busySecond()
	for batch := (storedBatch{Entries: all.encode()}); b.Loop(); {
		rig.Must(b, new(booking).takeBatch(b.Context(), batch, all))
	}
}

// lastUse is a ledger that only keeps the last use.
type lastUse struct {
	*Ledger
	use engine.Use
}

func (l *lastUse) Record(use engine.Use) { l.use = use }

// BenchmarkDecision is what a request with a quota asks of the ledger. Every 50,000 make a batch.
func BenchmarkDecision(b *testing.B) {
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint(count, " accounts"), func(b *testing.B) {
			l := &lastUse{Ledger: newLedgerOnSQLite(b)}
			e := engine.Engine{Rules: l.options.Rules, Store: ratelimit.NewMemory(ratelimit.MemoryOptions{}), Ledger: l, Clock: l.options.Clock, Log: l.options.Log}
			request := descriptors.Request{Domain: "api", Descriptors: []descriptors.Descriptor{{Entries: []descriptors.Entry{{Key: "api_key", Value: "key"}}}}}
			rig.Must(b, e.Decide(b.Context(), &request, &engine.Decision{}))
			use, month := l.use, calendar{inUTC}.month()
			counts := ratelimit.Counts{Span: use.Quotas[0].Entry.Span}
			names := make([]string, count)
			for n := range names {
				names[n] = rig.NumberedAccount(n)
			}

			for n := 1; b.Loop(); n++ {
				use.Account, counts.Included.Added = names[n*7919%count], int64(n)
				keeper := e.Ledger.Keeper(descriptors.QuotaOwner{Domain: use.Domain, Account: use.Account, Scope: use.Scope}, month)
				keeper.Floor(false)
				keeper.Learn(&counts)
				l.Ledger.Record(use)
				if n%50_000 == 0 {
					taken, _ := l.recorder.take()
					taken.encode()
				}
			}
		})
	}
}

// newLedger returns a ledger on an empty database.
func newLedger(b testing.TB, url string) *Ledger {
	db, err := database.Open(database.Options{URL: url})
	rig.Must(b, err)
	b.Cleanup(func() { _ = db.Close() })
	_, err = db.Migrate(b.Context())
	rig.Must(b, err)
	loaded, err := ruleyaml.Load(ruleyaml.Source{Name: "rules.yaml", Text: []byte(benchRules)})
	rig.Must(b, err)
	rules, log := func() *descriptors.Rules { return loaded }, slog.New(slog.DiscardHandler)
	registry := accounts.New(accounts.Options{Database: db, Rules: rules, Log: log})
	rig.Must(b, registry.Live.Sync(b.Context()))
	return New(Options{Database: db, Rules: rules, Live: registry.Live.Stored(), Log: log})
}

const benchRules = `
domain: api
tiers:
  pro: {name: monthly, amount: 1000000000, unit: month, credit: true, notify_at: [80, 100]}
descriptors:
  - {key: api_key, tier_from: api_keys}
api_keys:
  - {key: key, account: acme, tier: pro}
`

func newLedgerOnSQLite(b testing.TB) *Ledger {
	return newLedger(b, "sqlite:"+filepath.Join(b.TempDir(), "tollgate.db"))
}

// BenchmarkRollUpOnSQLite appends and books one total for each of 10,000 accounts, and reads their floors.
func BenchmarkRollUpOnSQLite(b *testing.B) {
	l, all := newLedgerOnSQLite(b), busySecond()
	rollUp := func() {
		l.recorder.totals = *all
		rig.Must(b, l.Flush(b.Context()))
		rig.Must(b, l.RollUp(b.Context()))
	}
	for rollUp(); b.Loop(); {
		rollUp()
	}
}

// BenchmarkOnPostgres also reports the time that the server's processes run for.
func BenchmarkOnPostgres(b *testing.B) {
	postgres := rig.StartPostgres(b)
	l := newLedger(b, postgres.NewDatabase(b))

	all := busySecond()
	flush := func(b *testing.B) {
		l.recorder.totals = *all
		rig.Must(b, l.Flush(b.Context()))
	}
	// A server that has run for a minute has statistics for its plans.
	flush(b)
	rig.Must(b, l.RollUp(b.Context()))
	rig.Must(b, l.db.Exec(b.Context(), "ANALYZE"))

	measure := func(name string, work func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			before := postgres.CPUTime()
			for b.Loop() {
				work(b)
			}
			b.ReportMetric((postgres.CPUTime()-before)/1000/float64(b.N), "postgres-ms/op")
		})
	}
	measure("append and roll up", func(b *testing.B) {
		flush(b)
		rig.Must(b, l.RollUp(b.Context()))
	})
	measure("append", flush)
}
