package accounts_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

// store is a database, and the clocks that it and its replicas go by.
type store struct {
	url                         string
	databaseClock, replicaClock clock.Clock
}

// on puts the database and its replicas on one manual clock.
func (s store) on(now *clock.Manual) store {
	s.databaseClock, s.replicaClock = now.Now, now.Now
	return s
}

// engine makes empty databases of one kind, and returns their URLs.
type engine func(rig.T) string

func sqlite(t rig.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "tollgate.db") }

func postgres(t rig.T) string { return rig.SharedPostgres(t).NewDatabase(t) }

func (e engine) newDatabase(t *testing.T) store { return store{url: e(t)} }

// onEachEngine runs a test on SQLite and on PostgreSQL.
func onEachEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqlite) })
	t.Run("postgres", func(t *testing.T) { test(t, postgres) })
}

// count returns the number of rows in a table, which a WHERE clause may follow.
func (r *replica) count(from string) (rows int) {
	r.t.Helper()
	rig.Must(r.t, r.db.Scan(r.t.Context(), "SELECT count(*) FROM "+from, nil, &rows))
	return rows
}

// stored spells out the records in the tables, sorted, and the audit trail, oldest first.
func (r *replica) stored() (records, events []string) {
	r.t.Helper()
	rig.Must(r.t, r.Backups.Export(r.t.Context(), func(part *accounts.BackupPart) error {
		records = append(records, spellRecords(&part.Records)...)
		events = append(events, spell("", part.Events)...)
		return nil
	}, nil))
	slices.Sort(records)
	return records, events
}

// copied spells out the records in the replica's memory, sorted.
func (r *replica) copied() (records []string) {
	for _, part := range r.CopiedRecords() {
		records = append(records, spellRecords(part)...)
	}
	slices.Sort(records)
	return records
}

// contents spells out all that is in the tables and in the replica's memory.
func (r *replica) contents() []string {
	r.t.Helper()
	records, events := r.stored()
	return slices.Concat(records, events, r.copied())
}

// expectCopyOfTables checks that the replica's memory has just what the tables have.
func (r *replica) expectCopyOfTables() {
	r.t.Helper()
	records, _ := r.stored()
	expectSameLines(r.t, "the copy in memory", r.copied(), records)
}

// expectSameLines reports the first difference.
func expectSameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s has %s, want %s", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s has %d items, want %d", what, len(got), len(want))
	}
}

func spellRecords(r *live.Records) []string {
	return slices.Concat(spell(r.Domain, r.Tiers), spell(r.Domain, r.Accounts), spell(r.Domain, r.Keys), spell(r.Domain, r.Ranges),
		spell(r.Domain, r.Grants))
}

func spell[R any](domain string, records []R) (lines []string) {
	for _, record := range records {
		lines = append(lines, domain+string(asJSON(record)))
	}
	return lines
}

// exec runs statements on the database, without the registry.
func (r *replica) exec(statements ...string) {
	r.t.Helper()
	for _, statement := range statements {
		rig.Must(r.t, r.db.Exec(r.t.Context(), statement))
	}
}
