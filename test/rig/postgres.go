package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// postgresAdmin is the superuser, and also the name of its database.
	postgresAdmin = "postgres"
	// postgresUser owns the databases that tests get. It has no other privilege.
	postgresUser = "tollgate"
)

// Postgres is a running PostgreSQL server.
type Postgres struct {
	// Addr is where it listens. [StartProxy] takes it.
	Addr string
	// Password is in every URL of this server. It is random, so a test can search any output for it.
	Password string

	t       T
	process *Process
	// shared is set on the server of [SharedPostgres], which no test may kill.
	shared bool
}

// StartPostgres starts a server for t alone, which takes a second or two.
// Settings come as "name=value".
func StartPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	server, err := filepath.EvalSymlinks(Tool(t, "postgres", "POSTGRES"))
	Must(t, err)
	p := &Postgres{Addr: FreeAddr(t), Password: rand.Text(), t: t}

	user := newUnprivileged(t)
	data := filepath.Join(user.dir, "data")
	user.run(filepath.Join(filepath.Dir(server), "initdb"), "--pgdata", data, "--no-sync", "--no-locale", "--encoding", "UTF8",
		"--auth", "scram-sha-256", "--username", postgresAdmin, "--pwfile", user.write("password", p.Password))

	defaults := []string{
		"listen_addresses=127.0.0.1", "port=" + Port(p.Addr), "unix_socket_directories=", "max_connections=300",
		"fsync=off",                       // what was written outlives a killed process without it
		"dynamic_shared_memory_type=mmap", // in the data folder, so that Kill leaves nothing in /dev/shm
	}
	args := []string{"-D", data}
	for _, setting := range slices.Concat(defaults, settings) {
		args = append(args, "-c", setting)
	}
	answers := func() bool { return p.execAsAdmin("SELECT 1") == nil }
	p.process = user.newProcess(server, answers, args...)
	t.Cleanup(p.shutDown)
	p.process.Start()

	Must(t, p.execAsAdmin(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", postgresUser, p.Password)))
	return p
}

var sharedPostgres struct {
	sync.Mutex
	server *Postgres
}

// SharedPostgres returns the one server that all tests of a package share. The
// first call starts it, and it ends with the test program. A test that kills
// its server needs [StartPostgres].
func SharedPostgres(t T) *Postgres {
	t.Helper()
	skipIfShort(t, "postgres") // withoutCleanup cannot skip
	sharedPostgres.Lock()
	defer sharedPostgres.Unlock()
	if sharedPostgres.server == nil {
		sharedPostgres.server = StartPostgres(withoutCleanup{t})
	}
	server := *sharedPostgres.server
	server.t = t
	server.shared = true
	return &server
}

// withoutCleanup is a [T] that leaves what it starts for the watchdog to end.
type withoutCleanup struct{ T }

func (withoutCleanup) Cleanup(func()) {}

// NewDatabase makes an empty database that lasts until t ends, and returns its postgres:// URL.
func (p *Postgres) NewDatabase(t T) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	Must(t, p.execAsAdmin(fmt.Sprintf("CREATE DATABASE %s OWNER %s TEMPLATE template0", name, postgresUser)))
	if p.shared {
		t.Cleanup(func() { Must(t, p.execAsAdmin(fmt.Sprintf("DROP DATABASE %s WITH (FORCE)", name))) })
	}
	return p.url(postgresUser, name)
}

// Kill ends all of the server's processes without warning.
func (p *Postgres) Kill() {
	p.t.Helper()
	if p.shared {
		p.t.Fatalf("other tests use the shared PostgreSQL: call StartPostgres for one to kill")
	}
	p.process.killWithChildren()
}

// Restart starts the server again on the same port and data, and waits until it
// has recovered. If the server is still running, Restart kills it first.
func (p *Postgres) Restart() {
	p.t.Helper()
	p.Kill()
	p.process.Start()
}

// Log returns all that the server has printed.
func (p *Postgres) Log() string { return p.process.Log() }

// shutDown ends the server at once, but lets it free its shared memory.
func (p *Postgres) shutDown() {
	if p.process.running() {
		p.process.Signal(syscall.SIGQUIT)
		<-p.process.exited
	}
}

func (p *Postgres) url(user, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", user, p.Password, p.Addr, database)
}

func (p *Postgres) execAsAdmin(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.url(postgresAdmin, postgresAdmin))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return conn.Exec(ctx, statement).Close()
}

// Via returns a server's URL with addr as its address: that of a [Proxy] or a
// [PgBouncer] in front of the server.
func Via(t T, serverURL, addr string) string {
	t.Helper()
	parsed, err := url.Parse(serverURL)
	Must(t, err)
	parsed.Host = addr
	return parsed.String()
}
