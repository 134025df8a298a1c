package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// ledgerStack is one replica on Redis and PostgreSQL, with [rig.NumberedAccounts] on [planRules].
type ledgerStack struct {
	*rig.Tollgate
	redis    redisServers
	postgres *rig.Postgres
	conn     *pgx.Conn
	t        rig.T
}

func startLedgerStack(t rig.T, binary string, redis redisServers, accounts int, postgresSettings ...string) *ledgerStack {
	return startImported(t, binary, redis, planRules, rig.NumberedAccounts("pro", accounts), postgresSettings...)
}

// startImported starts a [ledgerStack] on any rules, with the accounts of a CSV file.
func startImported(t rig.T, binary string, redis redisServers, rules, accounts string, postgresSettings ...string) *ledgerStack {
	s := &ledgerStack{redis: redis, postgres: rig.StartPostgres(t, postgresSettings...), t: t}
	url := s.postgres.NewDatabase(t)
	s.Tollgate = rig.StartBinary(t, binary, append(redis.flags, "--rules", rig.Write(t, "rules.yaml", rules), "--database-url", url)...)
	s.MustAdmin("POST", "/domains/api/import", accounts)
	s.conn = connect(t, url)
	return s
}

// connect returns a connection to a database, which lasts as long as the workload.
func connect(t rig.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(context.Background(), url)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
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

func startWithLedger(t rig.T, binary string, redis redisServers, accounts int) service {
	return startLedgerStack(t, binary, redis, accounts).service()
}

func (s *ledgerStack) service() service {
	return service{Process: s.Process, addr: s.GRPCAddr, redis: s.redis.masters, metric: s.Metric, ledger: s}
}

// startWithoutLedger has the same accounts in its rules. With Redis and no database, a replica keeps no ledger.
func startWithoutLedger(t rig.T, binary string, redis redisServers, accounts int) service {
	var keys strings.Builder
	for n := range accounts {
		fmt.Fprintf(&keys, "  - {key: %s, account: %s, tier: pro}\n", rig.NumberedKey(n), rig.NumberedAccount(n))
	}
	return startTollgate(t, binary, planRules+"api_keys:\n"+keys.String(), redis)
}
