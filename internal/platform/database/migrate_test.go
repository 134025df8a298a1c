package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/tollgate-rls/tollgate/test/rig"
)

func open(t *testing.T, url string) *DB {
	t.Helper()
	db, err := Open(Options{URL: url})
	rig.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// onEachEngine runs a test with the URL of an empty database: SQLite, PostgreSQL, and that behind PgBouncer.
func onEachEngine(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "sqlite:"+filepath.Join(t.TempDir(), "tollgate.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, rig.SharedPostgres(t).NewDatabase(t)) })
	t.Run("pgbouncer", func(t *testing.T) {
		test(t, rig.StartPgBouncer(t, rig.SharedPostgres(t), "default_pool_size=2").NewDatabase(t))
	})
}

func TestSchemaVersionIsTheNumberOfTheLastMigration(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	rig.Must(t, err)
	for i, file := range files {
		if want := fmt.Sprintf("%04d_", i+1); !strings.HasPrefix(file.Name(), want) {
			t.Errorf("%s should start with %s", file.Name(), want)
		}
	}
	if len(files) != SchemaVersion {
		t.Errorf("there are %d migrations, and SchemaVersion is %d", len(files), SchemaVersion)
	}
}

// migrateWhenFree tries again while the database is busy, as a replica does.
func migrateWhenFree(ctx context.Context, db *DB) (id string, err error) {
	for {
		id, err = db.Migrate(ctx)
		if !errors.Is(err, ErrBusy) {
			return id, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestReplicasThatMigrateTogetherGetOneSchemaAndOneID(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		const replicas = 6
		ids, errs := make([]string, replicas), make([]error, replicas)
		var migrating sync.WaitGroup
		for i := range replicas {
			db := open(t, url)
			migrating.Go(func() { ids[i], errs[i] = migrateWhenFree(t.Context(), db) })
		}
		migrating.Wait()
		rig.Must(t, errors.Join(errs...))
		var applied int
		rig.Must(t, open(t, url).Scan(t.Context(), "SELECT count(*) FROM "+schemaTable+" WHERE version_id > 0", nil, &applied))
		if distinct := slices.Compact(ids); applied != SchemaVersion || len(distinct) != 1 || distinct[0] == "" {
			t.Errorf("%d migrations were applied, and the ids are %q", applied, distinct)
		}
	})
}

func TestAMigrationThatStoppedBeforeTheIDIsFinished(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		db := open(t, url)
		first, err := db.Migrate(t.Context())
		rig.Must(t, err)
		rig.Must(t, db.Exec(t.Context(), "DELETE FROM tollgate_database"))
		second, err := db.Migrate(t.Context())
		if err != nil || second == "" || second == first {
			t.Errorf("got %q and %v, after %q", second, err, first)
		}
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, url string) {
		db := open(t, url)
		_, err := db.Migrate(t.Context())
		rig.Must(t, err)
		rig.Must(t, db.Exec(t.Context(), "INSERT INTO "+schemaTable+" (version_id, is_applied) VALUES ($1, TRUE)", SchemaVersion+1))
		_, err = open(t, url).Migrate(t.Context())
		if !errors.Is(err, ErrNewerSchema) || !db.Misconfigured(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMigrationWaitsForARollUpOfTheEarlierSchema(t *testing.T) {
	t.Parallel()
	url := rig.SharedPostgres(t).NewDatabase(t)
	old, upgraded := open(t, url), open(t, url)
	files, err := fs.Sub(migrations, "migrations")
	rig.Must(t, err)
	provider, err := goose.NewProvider(goose.DialectPostgres, old.pool, files, goose.WithTableName(schemaTable))
	rig.Must(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	rig.Must(t, err)

	rollUp, err := old.pool.BeginTx(t.Context(), nil)
	rig.Must(t, err)
	_, err = rollUp.ExecContext(t.Context(), `UPDATE tollgate_ledger SET version = 1;
		INSERT INTO tollgate_ledger_credit VALUES ('api', 'acme', 'default', 70, 0, 1)`)
	rig.Must(t, err)
	migrated := make(chan error, 1)
	go func() {
		_, err := migrateWhenFree(t.Context(), upgraded)
		migrated <- err
	}()
	rig.Eventually(t, "the migration waits", func() (waits bool) {
		const query = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		rig.Must(t, old.Scan(t.Context(), query, nil, &waits))
		return waits
	})
	rig.Must(t, rollUp.Commit())
	rig.Must(t, <-migrated)

	var spent int64
	rig.Must(t, upgraded.Scan(t.Context(), "SELECT credit_added FROM tollgate_ledger_spent", nil, &spent))
	if spent != 70 {
		t.Errorf("%d is spent, want 70", spent)
	}
}
