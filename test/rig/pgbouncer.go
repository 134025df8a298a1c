package rig

import (
	"fmt"
	"strings"
)

// PgBouncer is a running PgBouncer that pools by transaction.
type PgBouncer struct {
	*Process
	Addr     string
	postgres *Postgres
}

// With round robin, a client's next transaction goes to another server
// connection if there is one, so code that relies on a session fails soon.
const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
max_client_conn = 300
%s
`

// StartPgBouncer starts a PgBouncer in front of all databases of a server.
// Settings come as "name=value".
func StartPgBouncer(t T, postgres *Postgres, settings ...string) *PgBouncer {
	t.Helper()
	return StartPgBouncerVia(t, postgres, postgres.Addr, settings...)
}

// StartPgBouncerVia is [StartPgBouncer] for a server that it reaches at another address, such as a [Proxy]'s.
func StartPgBouncerVia(t T, postgres *Postgres, addr string, settings ...string) *PgBouncer {
	t.Helper()
	b := &PgBouncer{Addr: FreeAddr(t), postgres: postgres}
	user := newUnprivileged(t)
	passwords := user.write("passwords", fmt.Sprintf("%q %q\n", postgresUser, postgres.Password))
	config := fmt.Sprintf(pgBouncerConfig, Port(addr), Port(b.Addr), passwords, strings.Join(settings, "\n"))
	b.Process = user.newProcess(Tool(t, "pgbouncer", "PGBOUNCER"), Accepts(b.Addr), user.write("pgbouncer.ini", config))
	b.Start()
	return b
}

// NewDatabase is [Postgres.NewDatabase], with a URL that leads through PgBouncer.
func (b *PgBouncer) NewDatabase(t T) string {
	t.Helper()
	return Via(t, b.postgres.NewDatabase(t), b.Addr)
}
