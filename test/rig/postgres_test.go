package rig

import (
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func connect(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() })
	return conn
}

// query runs statements, and returns the first value that the last one selects.
func query(t *testing.T, conn *pgconn.PgConn, statements string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), statements).ReadAll()
	Must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestEachDatabaseIsEmptyAndNeedsThePassword(t *testing.T) {
	t.Parallel()
	server := SharedPostgres(t)
	for way, url := range map[string]string{
		"direct":            server.NewDatabase(t),
		"through a proxy":   Via(t, server.NewDatabase(t), StartProxy(t, server.Addr).Addr),
		"through PgBouncer": StartPgBouncer(t, server).NewDatabase(t),
	} {
		tables := query(t, connect(t, url), "CREATE TABLE notes (text text); SELECT count(*) FROM pg_tables WHERE schemaname = 'public'")
		if tables != "1" {
			t.Errorf("%s: there are %s tables, want 1", way, tables)
		}
		_, err := pgconn.Connect(t.Context(), strings.Replace(url, server.Password, "wrong", 1))
		if err == nil || !strings.Contains(err.Error(), "authentication failed") {
			t.Errorf("%s: a wrong password gives %v", way, err)
		}
	}
}

func TestTheSharedServerOutlivesATest(t *testing.T) {
	skipIfShort(t, "postgres") // its subtests would skip, and it would not
	t.Parallel()
	var started []string
	for range 2 {
		t.Run("a test", func(t *testing.T) {
			conn := connect(t, SharedPostgres(t).NewDatabase(t))
			started = append(started, query(t, conn, "SELECT pg_postmaster_start_time()"))
		})
	}
	if len(started) != 2 || started[0] != started[1] {
		t.Errorf("the tests had servers that started at %q", started)
	}
}

func TestPgBouncerPoolsByTransaction(t *testing.T) {
	t.Parallel()
	url := StartPgBouncer(t, SharedPostgres(t), "default_pool_size=1").NewDatabase(t)
	first := query(t, connect(t, url), "SELECT pg_backend_pid()")
	second := query(t, connect(t, url), "SELECT pg_backend_pid()")
	if first != second {
		t.Errorf("two open clients got the backends %s and %s, want the same", first, second)
	}
}

func TestAKilledPostgresKeepsOnlyWhatWasCommitted(t *testing.T) {
	t.Parallel()
	server := StartPostgres(t)
	url := server.NewDatabase(t)
	conn := connect(t, url)
	query(t, conn, "CREATE TABLE notes (text text); INSERT INTO notes VALUES ('committed') RETURNING text")
	backend, err := strconv.Atoi(query(t, conn, "BEGIN; INSERT INTO notes VALUES ('open'); SELECT pg_backend_pid()"))
	Must(t, err)

	server.Kill()
	if Accepts(server.Addr)() || !hasEnded(backend) {
		t.Fatal("a process of the server is still running")
	}

	server.Restart()
	if notes := query(t, connect(t, url), "SELECT string_agg(text, ',') FROM notes"); notes != "committed" {
		t.Errorf("the table holds %q", notes)
	}
}
