package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// ledgerStack is one replica on Redis and PostgreSQL, with [rig.NumberedAccounts] on [planRules].
type ledgerStack struct {
	*rig.Tollgate
	redis    *rig.Redis
	postgres *rig.Postgres
	conn     *pgx.Conn
	t        rig.T
}

func startLedgerStack(t rig.T, accounts int, postgresSettings ...string) *ledgerStack {
	s := &ledgerStack{redis: rig.StartRedis(t), postgres: rig.StartPostgres(t, postgresSettings...), t: t}
	url := s.postgres.NewDatabase(t)
	s.Tollgate = rig.StartTollgate(t, "--rules", rig.Write(t, "rules.yaml", planRules), "--redis-url", s.redis.URL(), "--database-url", url)
	s.MustAdmin("POST", "/domains/api/import", rig.NumberedAccounts("pro", accounts))

	var err error
	s.conn, err = pgx.Connect(context.Background(), url)
	rig.Must(t, err)
	t.Cleanup(func() { _ = s.conn.Close(context.Background()) })
	return s
}

func (s *ledgerStack) exec(statement string) {
	_, err := s.conn.Exec(context.Background(), statement)
	rig.Must(s.t, err)
}

// number returns the one value of a query.
func (s *ledgerStack) number(query string) (value float64) {
	rig.Must(s.t, s.conn.QueryRow(context.Background(), query).Scan(&value))
	return value
}

func startWithLedger(t rig.T, accounts int) service {
	s := startLedgerStack(t, accounts)
	return service{Process: s.Process, addr: s.GRPCAddr, redis: []*rig.Redis{s.redis}, metric: s.Metric, ledger: s}
}

// startWithoutLedger has the same accounts in its rules. With Redis and no database, a replica keeps no ledger.
func startWithoutLedger(t rig.T, accounts int) service {
	var keys strings.Builder
	for n := range accounts {
		fmt.Fprintf(&keys, "  - {key: %s, account: %s, tier: pro}\n", rig.NumberedKey(n), rig.NumberedAccount(n))
	}
	return startOnRedis(t, rig.Binary(t), planRules+"api_keys:\n"+keys.String())
}

// reportRestore times how long after FLUSHALL every account is seen to have its quota back, under full load.
func reportRestore(t rig.T, l load) string {
	// No account's share of the load comes near what it has used before.
	const usedBefore, callers = 1_000_000, 50
	s := startLedgerStack(t, l.keys)
	caller := rig.Dial(t, s.GRPCAddr)
	var running sync.WaitGroup
	for first := range callers {
		running.Go(func() {
			for n := first; n < l.keys; n += callers {
				request := rig.Request("api", "api_key="+rig.NumberedKey(n))
				request.HitsAddend = usedBefore
				_, err := caller.ShouldRateLimit(context.Background(), request)
				rig.Must(t, err)
			}
		})
	}
	running.Wait()
	s.WaitUntilBooked()

	bodies := l.bodies(t)
	l.overGRPC(t, s.GRPCAddr, bodies, 2*time.Second)
	var stop atomic.Bool
	var decisions int
	running.Go(func() {
		for !stop.Load() {
			decisions += l.overGRPC(t, s.GRPCAddr, bodies, time.Second).ok
		}
	})
	s.redis.Do("FLUSHALL")
	flushedAt, back := time.Now(), 0
	rig.EventuallyEvery(t, 100*time.Millisecond, "all quotas are back", func() bool {
		back = s.FirstUnwanted("monthly", back, l.keys, func(_ int, used uint64) bool { return used >= usedBefore })
		return back == l.keys
	})
	took := time.Since(flushedAt)
	stop.Store(true)
	running.Wait()
	return fmt.Sprintf("restore: %d accounts had their quotas back %.1f s after FLUSHALL, at %.0f decisions/s. That includes reading them all.",
		l.keys, took.Seconds(), float64(decisions)/time.Since(flushedAt).Seconds())
}
