package rig

import (
	"cmp"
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
	// data is its folder.
	data string
	// shared is set on the server of [SharedPostgres], which no test may kill.
	shared bool
}

// StartPostgres starts a server for t alone, which takes a second or two.
// Settings come as "name=value".
func StartPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	p := &Postgres{Addr: FreeAddr(t), Password: rand.Text(), t: t}
	initdb := filepath.Join(filepath.Dir(postgresProgram(t)), "initdb")
	user := newUnprivileged(t)
	user.run(initdb, "--pgdata", filepath.Join(user.dir, "data"), "--no-sync", "--no-locale", "--encoding", "UTF8",
		"--auth", "scram-sha-256", "--username", postgresAdmin, "--pwfile", user.write("password", p.Password))
	p.start(user, settings...)
	p.AsAdmin("", fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", postgresUser, p.Password))
	return p
}

func postgresProgram(t T) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(Tool(t, "postgres", "POSTGRES"))
	Must(t, err)
	return path
}

// start runs the server on the folder data that a user has.
func (p *Postgres) start(user *unprivileged, settings ...string) {
	p.t.Helper()
	p.data = filepath.Join(user.dir, "data")
	defaults := []string{
		"listen_addresses=127.0.0.1", "port=" + Port(p.Addr), "unix_socket_directories=", "max_connections=300",
		"fsync=off",                       // what was written outlives a killed process without it
		"dynamic_shared_memory_type=mmap", // in the data folder, so that Kill leaves nothing in /dev/shm
	}
	args := []string{"-D", p.data}
	for _, setting := range slices.Concat(defaults, settings) {
		args = append(args, "-c", setting)
	}
	answers := func() bool { return p.execAsAdmin("SELECT 1") == nil }
	p.process = user.newProcess(postgresProgram(p.t), answers, args...)
	p.t.Cleanup(p.shutDown)
	p.process.Start()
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

// AsAdmin runs statements as the superuser, in the database of a URL, or else in its own for "".
// It returns the first value of the last result, as text.
func (p *Postgres) AsAdmin(databaseURL, statements string) string {
	p.t.Helper()
	parsed, err := url.Parse(cmp.Or(databaseURL, "/"+postgresAdmin))
	Must(p.t, err)
	results, err := p.run(strings.TrimPrefix(parsed.Path, "/"), statements)
	Must(p.t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func (p *Postgres) execAsAdmin(statement string) error {
	_, err := p.run(postgresAdmin, statement)
	return err
}

func (p *Postgres) run(database, statements string) ([]*pgconn.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.url(postgresAdmin, database))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	return conn.Exec(ctx, statements).ReadAll()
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
