package simulation

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/tollgate-rls/tollgate/internal/transfer"
)

// The judges are told only while the ledger lacks usage, since a restore must leave all as it would have been.

// useBackup replaces the database, the first time. After that it restores the backup again, which has grown old.
func (s *story) useBackup() {
	if !s.oneIn(3) { // a restore takes as long as a whole scene
		return
	}
	s.settle()
	switch {
	case s.backup != nil:
		s.tracef("the old backup is restored")
	case s.oneIn(3):
		s.tracef("the replicas move to a new database")
		s.export()
		s.replaceDatabase(emptyDatabase.bytes)
	default:
		s.tracef("the database is dumped")
		dump := s.dumpDatabase()
		s.serveAFew()
		s.export()
		s.tracef("the dump is loaded")
		s.replaceDatabase(dump)
		// Until the restore, only the store has what was used after the dump.
		if !s.store.mayLackCounts && !s.store.isCutOff {
			s.ledgerLacksUsage = true
			s.serveAFew()
			s.ledgerLacksUsage = false
		}
		s.tracef("the newer backup is restored")
	}
	_, err := transfer.Restore(s.ctx, pick(s, s.replicas).stored(), bytes.NewReader(s.backup), transfer.RestoreOptions{})
	s.must(err)
	s.settle()
	s.verify()
}

func (p *product) stored() transfer.Stored {
	return transfer.Stored{Registry: p.registry, Ledger: p.ledger, Usages: p.usages}
}

func (s *story) export() {
	s.settle()
	var backup bytes.Buffer
	s.must(transfer.Export(s.ctx, pick(s, s.replicas).stored(), s.oneIn(2), &backup))
	s.backup = backup.Bytes()
}

// serveAFew has some requests decided and written. No time passes, so no period closes meanwhile.
func (s *story) serveAFew() {
	for range 3 {
		s.sendRequest()
		s.finishAllCalls()
	}
	for _, r := range s.replicas {
		s.write(r)
	}
}

// dumpDatabase returns a copy of the database, in which batches wait.
func (s *story) dumpDatabase() []byte {
	s.serveAFew()
	path := filepath.Join(filepath.Dir(s.databasePath), "dump.db")
	s.must(s.db.Exec(s.ctx, "VACUUM INTO $1", path))
	dump, err := os.ReadFile(path)
	s.must(err)
	return dump
}

// replaceDatabase stops all replicas, and starts others on a database with some bytes.
func (s *story) replaceDatabase(content []byte) {
	for _, r := range s.replicas {
		s.must(r.stop())
	}
	s.must(s.db.Close())
	s.must(os.WriteFile(s.databasePath, content, 0o600))
	var err error
	s.db, err = openDatabase(s.databasePath, s.now, nil)
	s.must(err)
	for n := range s.replicas {
		s.replicas[n] = s.startReplica(up)
	}
}
