package rig

import (
	"fmt"
	"path/filepath"
	"syscall"
)

// Standby is a PostgreSQL that streams from a primary, and answers reads meanwhile.
type Standby struct {
	*Postgres
	primary *Postgres
	// link is the way by which it reaches the primary.
	link *Proxy
}

// StartStandby starts an asynchronous standby of the server, which it restarts for that.
func (p *Postgres) StartStandby() *Standby {
	t := p.t
	t.Helper()
	s := &Standby{Postgres: &Postgres{Addr: FreeAddr(t), Password: p.Password, t: t}, primary: p, link: StartProxy(t, p.Addr)}
	user := newUnprivileged(t)
	p.process.Signal(syscall.SIGINT)
	p.process.WaitForExit()
	user.run("cp", "-Rp", p.data, filepath.Join(user.dir, "data"))
	p.process.Start()

	user.write(filepath.Join("data", "standby.signal"), "")
	source := fmt.Sprintf("primary_conninfo=host=127.0.0.1 port=%s user=%s password=%s", Port(s.link.Addr), postgresAdmin, p.Password)
	s.start(user, source, "wal_retrieve_retry_interval=50ms")
	s.CatchUp()
	return s
}

// MakeSynchronous has each commit of the primary wait for the standby.
func (s *Standby) MakeSynchronous() {
	s.t.Helper()
	s.primary.AsAdmin("", "ALTER SYSTEM SET synchronous_standby_names = '*'")
	s.primary.AsAdmin("", "SELECT pg_reload_conf()")
	s.primary.waitUntil("the standby is synchronous", "SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync'")
	// Commits learn of the setting from the checkpointer, which has read it by the time that it answers.
	s.primary.AsAdmin("", "CHECKPOINT")
}

// Disconnect keeps all that the primary writes from now on from the standby.
func (s *Standby) Disconnect() {
	s.link.SetTarget("")
	s.link.CloseConnections()
}

// CatchUp undoes [Standby.Disconnect], and waits until the standby shows all that the primary has now.
func (s *Standby) CatchUp() {
	s.t.Helper()
	s.link.SetTarget(s.primary.Addr)
	written := s.primary.AsAdmin("", "SELECT pg_current_wal_flush_lsn()")
	s.waitUntil("the standby has caught up", "SELECT pg_last_wal_replay_lsn() >= '"+written+"'")
}

// Promote makes the standby a primary.
func (s *Standby) Promote() {
	s.t.Helper()
	s.AsAdmin("", "SELECT pg_promote()")
}

// waitUntil waits until a query gives true.
func (p *Postgres) waitUntil(what, query string) {
	p.t.Helper()
	Eventually(p.t, what, func() bool { return p.AsAdmin("", query) == "t" })
}
