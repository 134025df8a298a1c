package accounts_test

import (
	"bytes"
	"database/sql"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// This file has the tools of the tests that only PostgreSQL can run.

// via returns the database as it is reached through another address.
func (s store) via(t *testing.T, addr string) store {
	s.url = rig.Via(t, s.url, addr)
	return s
}

// pause makes transactions stop at a chosen row until the test lets them go on.
type pause struct {
	replica *replica
	// holder has the lock that the transactions wait for.
	holder *sql.Tx
}

// pauseBefore stops a transaction before it writes a row that meets a condition.
func (r *replica) pauseBefore(table, condition string) pause {
	return r.newPause("CREATE TRIGGER pause BEFORE INSERT ON " + table + " FOR EACH ROW WHEN (" + condition + ") EXECUTE FUNCTION pause()")
}

// pauseCommits stops every change while the server works on its COMMIT.
func (r *replica) pauseCommits() pause { return r.newPause(atCommit + "pause()") }

// atCommit starts the statement that has a function run during the COMMIT of each change.
const atCommit = "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON tollgate_changes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION "

func (r *replica) newPause(createTrigger string) pause {
	r.t.Helper()
	r.exec(`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END'`, createTrigger)
	pool, err := sql.Open("pgx", r.store.url)
	rig.Must(r.t, err)
	r.t.Cleanup(func() { _ = pool.Close() })
	holder, err := pool.BeginTx(r.t.Context(), nil)
	rig.Must(r.t, err)
	_, err = holder.ExecContext(r.t.Context(), "SELECT pg_advisory_xact_lock(1)")
	rig.Must(r.t, err)
	return pause{r, holder}
}

func (p pause) waitUntilReached() {
	p.replica.t.Helper()
	p.replica.waitForBlocked("advisory")
}

func (p pause) resume() {
	p.replica.t.Helper()
	rig.Must(p.replica.t, p.holder.Rollback())
}

// waitForBlocked waits until a transaction is waiting for a kind of lock.
func (r *replica) waitForBlocked(kind string) {
	r.t.Helper()
	rig.Eventually(r.t, "a transaction waits for a lock of the kind "+kind, func() bool {
		return r.count("pg_stat_activity WHERE datname = current_database() AND wait_event = '"+kind+"'") > 0
	})
}

// countRoundTrips starts a proxy to target. It counts each time that a client
// sends something after it has had a reply, except for the end of a read, which nobody waits for.
func countRoundTrips(t *testing.T, target string) (addr string, count *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	count = new(atomic.Int64)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target, count)
		}
	}()
	return listener.Addr().String(), count
}

func relay(client net.Conn, target string, roundTrips *atomic.Int64) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var replied atomic.Bool
	go func() {
		defer func() { _ = server.Close() }()
		_, _ = io.Copy(server, io.TeeReader(client, onWrite(func(data []byte) {
			wasReplied := replied.Swap(false)
			if wasReplied && !bytes.HasSuffix(data, []byte("ROLLBACK\x00")) {
				roundTrips.Add(1)
			}
		})))
	}()
	_, _ = io.Copy(client, io.TeeReader(server, onWrite(func([]byte) { replied.Store(true) })))
}

// onWrite is a writer that only tells of each write.
type onWrite func([]byte)

func (notify onWrite) Write(data []byte) (int, error) {
	notify(data)
	return len(data), nil
}
